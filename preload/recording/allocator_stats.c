#include "preload/recording/allocator_stats.h"

#include <malloc.h>

#include "preload/recording/note.h"
#include "preload/session/detours.h"
#include "preload/session/linked_code.h"
#include "preload/session/real.h"

enum {
    REST_FACTOR = 500,     /* the pause after an answer, in multiples of the time that it took */
    EVENTS_TO_WAIT = 1024, /* for an allocation, in each round */
};

static int (*real_mallctl)(const char *, void *, size_t *, void *, size_t);
static _Atomic uint32_t answered_round;
static _Atomic uint64_t rest_until_ns;
static bool inherited_large_heap, is_linked;
static __thread uint32_t waiting_round, events_waited;

void mp_allocator_stats_resolve(void)
{
    void *mallctl = mp_real_next("mallctl");
    real_mallctl = mp_is_allocator_code(mallctl) ? mallctl : NULL;
}

void mp_allocator_stats_use_jemalloc(void *mallctl)
{
    if (is_linked || (real_mallctl && !mp_real.replaced))
        return;
    real_mallctl = mallctl;
    is_linked = mp_process->may_ask_allocator = true;
}

void mp_allocator_stats_allow(void)
{
    mp_process->may_ask_allocator = real_mallctl || mp_real.is_libc;
    answered_round = mp_control->stats_round;
}

static bool has_large_heap(void)
{
    return mp_attach_state || inherited_large_heap ||
           mp_control->large_heaps[mp_process->id % MP_LARGE_HEAP_FLAGS];
}

void mp_allocator_stats_before_fork(void)
{
    inherited_large_heap = has_large_heap();
}

/* mallinfo2 visits every free chunk under its arena's lock, so it is for heaps known to be small. */
static bool may_ask(void)
{
    return mp_process->may_ask_allocator && (is_linked || !mp_real.replaced) &&
           (real_mallctl || (!has_large_heap() && !mp_settings.sample_bytes));
}

static bool ask_jemalloc(uint64_t values[MP_NOTE_VALUES])
{
    static const char *const names[MP_NOTE_VALUES] = {"stats.allocated", "stats.active", "stats.resident",
                                                      "stats.retained"};
    uint64_t epoch = 1;
    int failed = real_mallctl("epoch", NULL, NULL, &epoch, sizeof epoch);
    for (int i = 0; i < MP_NOTE_VALUES; i++)
        failed |= real_mallctl(names[i], &values[i], &(size_t){sizeof *values}, NULL, 0);
    return !failed;
}

static bool ask_glibc(uint64_t values[MP_NOTE_VALUES])
{
    struct mallinfo2 info = mallinfo2();
    values[MP_STAT_ALLOCATED] = info.uordblks + info.hblkhd;
    values[MP_STAT_ACTIVE] = info.arena - info.keepcost + info.hblkhd;
    values[MP_STAT_RESIDENT] = UINT64_MAX;
    values[MP_STAT_RETAINED] = info.keepcost;
    return true;
}

static void write_stats(struct mp_thread_state *thread)
{
    struct mp_internal_section section = mp_internal_begin();
    uint64_t values[MP_NOTE_VALUES], start_ns = mp_monotonic_ns();
    if (real_mallctl ? ask_jemalloc(values) : ask_glibc(values))
        mp_note_write(thread, MP_NOTE_ALLOCATOR_STATS, values, NULL, 0);
    rest_until_ns = start_ns + (mp_monotonic_ns() - start_ns) * REST_FACTOR;
    mp_internal_end(&section);
}

/* Sends the thread's next event through the slow path too. */
static void wait_for_allocation(struct mp_thread_state *thread, uint32_t round)
{
    events_waited = waiting_round == round ? events_waited + 1 : 0;
    waiting_round = round;
    if (events_waited < EVENTS_TO_WAIT)
        thread->limit = thread->cursor;
}

void mp_allocator_stats_answer(struct mp_thread_state *thread, enum mp_purpose purpose, const void *caller)
{
    uint32_t round = mp_control->stats_round;
    if (round == answered_round || thread != mp_self || !may_ask())
        return;
    /*
     * Only a caller of malloc is sure to hold none of the allocator's locks. But jemalloc holds them while it
     * creates a thread, whose TLS the loader allocates.
     */
    if (purpose != MP_TO_ALLOCATE || mp_linked_state != MP_LINKED_IDLE ||
        (real_mallctl && mp_is_loader_code(caller)))
        wait_for_allocation(thread, round);
    else if (atomic_exchange(&answered_round, round) != round && mp_monotonic_ns() >= rest_until_ns)
        write_stats(thread);
}

void mp_allocator_stats_at_exit(void)
{
    struct mp_thread_state *thread =
        may_ask() && mp_self->gate != MP_GATE_BUSY ? mp_thread_enter(MP_TO_ACQUIRE) : NULL;
    if (thread) {
        write_stats(thread);
        mp_thread_leave(thread);
    }
}
