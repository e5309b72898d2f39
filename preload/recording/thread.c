#include "preload/recording/thread.h"

#include <errno.h>
#include <sched.h>
#include <string.h>
#include <sys/prctl.h>

#include "preload/recording/allocator_stats.h"
#include "preload/recording/fibers.h"
#include "preload/recording/mapping_notes.h"
#include "preload/recording/note.h"
#include "preload/recording/pool_scopes.h"
#include "preload/recording/reserve.h"
#include "preload/recording/stack.h"
#include "preload/session/real.h"
#include "preload/session/startup.h"

enum { MAX_NESTING = 4, CHECKS_A_LAP = 4, MAX_BYTES_BETWEEN_CHECKS = 128 << 10 };

#define MAX_UNREAD_NS UINT64_C(30000000000)

static struct mp_thread_state no_ring;
__thread struct mp_thread_state *mp_self = &no_ring;

static uint32_t cursor_offset(const struct mp_thread_state *thread)
{
    return (uint32_t)((char *)thread->cursor - (char *)thread->ring->words);
}

/* False if it is too late for that. Pairs with mp_ring_trimming_poll. */
static bool refuse_trimming(struct mp_ring *ring)
{
    uint32_t state = ring->trimming;
    while (state && state != MP_TRIMMING_UNDER_WAY &&
           !atomic_compare_exchange_weak(&ring->trimming, &state, MP_NOT_TRIMMING)) {
    }
    return state != MP_TRIMMING_UNDER_WAY;
}

/* The fault of a read maps the pages around it too, if they exist. That of a write maps one. */
static void map_new_pages(const struct mp_thread_state *thread)
{
    enum { FAULT_AROUND_BYTES = 64 << 10 };
    for (uintptr_t at = ((uintptr_t)thread->cursor | (MP_PAGE_BYTES - 1)) + 1; at < (uintptr_t)thread->limit;
         at = (at | (FAULT_AROUND_BYTES - 1)) + 1)
        (void)*(const volatile char *)at;
}

/* The collector then keeps off it. On some systems, asking is a system call. */
static void tell_processor(const struct mp_thread_state *thread)
{
    if (!mp_order_is_sole_writer(thread) || mp_process_is_sandboxed)
        return;
    int saved_errno = errno;
    atomic_store_explicit(&mp_control->busy_processor, sched_getcpu() + 1, memory_order_relaxed);
    errno = saved_errno;
}

/* Moves the limit as far as the collector's progress allows. */
static bool find_room(struct mp_thread_state *thread)
{
    mp_reserve_try_to_leave(thread);
    if (!refuse_trimming(thread->ring))
        return false;
    /* Pairs with the store in mp_ring_reader_release. */
    uint64_t consumed = thread->ring->consumed;
    uint64_t backlog_bytes = cursor_offset(thread) - (uint32_t)consumed;
    bool same_lap = consumed - thread->lap < MP_RING_LAP;
    if (!same_lap)
        backlog_bytes = (uint32_t)(backlog_bytes + thread->ring_bytes);
    bool has_new_pages = !thread->lap && !thread->home.ring && cursor_offset(thread) >= MP_BUSY_RING_BYTES;
    if (backlog_bytes > thread->ring_bytes / 3 ||
        (has_new_pages && cursor_offset(thread) < 2 * MP_BUSY_RING_BYTES))
        mp_collector_wake(mp_control);

    if (same_lap && cursor_offset(thread) >= thread->ring_bytes) {
        *thread->cursor = MP_RECORD_LAP_END;
        thread->cursor = thread->limit = thread->ring->words;
        thread->lap += MP_RING_LAP;
        same_lap = false;
    }
    thread->position_bias = thread->lap - (uintptr_t)thread->ring->words;
    uint32_t step = thread->ring_bytes / CHECKS_A_LAP;
    int64_t limit =
        cursor_offset(thread) + (step < MAX_BYTES_BETWEEN_CHECKS ? step : MAX_BYTES_BETWEEN_CHECKS);
    int64_t unread = (int64_t)(uint32_t)consumed - MP_RING_MARGIN_BYTES;
    if (limit > thread->ring_bytes)
        limit = thread->ring_bytes;
    if (!same_lap && limit > unread)
        limit = unread;
    if (limit <= cursor_offset(thread))
        return false;
    thread->limit = thread->ring->words + limit / 8;
    if (has_new_pages)
        map_new_pages(thread);
    mp_order_try_sole_writer(thread);
    tell_processor(thread);
    return true;
}

static void drop_event(void)
{
    uint64_t stamp = mp_stamp(mp_settings.clock), no_gap = 0;
    if (!mp_control->gap_start_stamp)
        atomic_compare_exchange_strong(&mp_control->gap_start_stamp, &no_gap, stamp);
    mp_control->gap_end_stamp = stamp;
    mp_control->events_in_gaps++;
}

/* A collector that is slow makes the thread wait. One that is away sends it on to a reserve. */
static bool wait_for_room(struct mp_thread_state *thread)
{
    int saved_errno = errno;
    struct mp_wait for_reading = {.patience = MP_WHILE_READING}, for_work = {.patience = MP_WHILE_WORKING};
    bool found;
    while (!(found = find_room(thread)) && mp_process_is_recording()) {
        if (mp_wait_is_over(&for_reading, mp_control) && mp_reserve_take(thread))
            continue;
        thread->is_unread |= for_work.waited_ns > MAX_UNREAD_NS;
        if (thread->is_unread || mp_wait_is_over(&for_work, mp_control)) {
            drop_event();
            break;
        }
        thread->ring->waiting = 1;
        if (!find_room(thread)) {
            mp_collector_wake(mp_control);
            mp_futex_wait(&thread->ring->waiting, 1, MP_WAIT_SLICE_US);
        }
    }
    thread->is_unread &= !found;
    errno = saved_errno;
    return found;
}

static bool occupy(struct mp_thread_state *thread)
{
    thread->gate = MP_GATE_BUSY;
    atomic_signal_fence(memory_order_seq_cst);
    if ((thread->cursor < thread->limit && !thread->ring->trimming) || wait_for_room(thread))
        return true;
    thread->gate = MP_GATE_CLOSED;
    return false;
}

/* Fills `home`, unless a signal handler has done so meanwhile. */
static struct mp_thread_state *claim_ring(struct mp_thread_state **home)
{
    struct mp_internal_section section = mp_internal_begin();
    struct mp_thread_state *thread = *home;
    bool interrupting = home != &mp_self;
    if (!thread || !thread->ring) {
        thread = mp_rings_claim(interrupting ? NULL : home);
        if (thread && occupy(thread)) {
            mp_stack_begin_thread(thread);
            mp_stack_refresh(thread);
            char name[17] = "";
            if (!mp_process_is_sandboxed)
                prctl(PR_GET_NAME, name);
            mp_note_write(thread, MP_NOTE_THREAD, MP_VALUES((uint64_t)thread->tid, interrupting), name,
                          strlen(name));
            while (occupy(thread) && mp_mapping_notes_write_pending(thread)) {
            }
            thread->gate = MP_GATE_CLOSED;
            *home = thread;
        } else {
            thread = NULL;
        }
    }
    mp_internal_end(&section);
    return thread;
}

/* The thread's own ring, or, inside a hook, the one for whatever has interrupted it. */
static struct mp_thread_state *idle_ring(void)
{
    struct mp_thread_state **home = &mp_self;
    for (int level = 0; level < MAX_NESTING; level++) {
        if (!*home || !(*home)->ring)
            return claim_ring(home);
        if ((*home)->gate != MP_GATE_BUSY)
            return *home;
        home = &(*home)->interrupt;
    }
    return NULL;
}

/* The capture has been closed, and the process is about to end: to this thread it has ended already. */
static void stop_if_exiting(void)
{
    while (mp_process->exiting && mp_process->pid == getpid())
        mp_sleep_us(1000000);
}

/* An allocator may call its own functions. glibc's does not, so there the caller is a signal handler. */
static bool is_allocators_own_call(const void *caller)
{
    return mp_self->gate == MP_GATE_BUSY && !mp_real.is_libc &&
           (mp_is_allocator_code(caller) || mp_is_shim_code(caller));
}

static struct mp_thread_state *enter_ring(uint64_t epoch, bool paused)
{
    struct mp_thread_state *thread = idle_ring();
    if (!thread) {
        mp_control->events_without_ring++;
        return NULL;
    }
    if (!occupy(thread))
        return NULL;
    if (mp_process->exiting && mp_process->pid == getpid()) {
        thread->gate = MP_GATE_CLOSED;
        stop_if_exiting();
    }
    thread->open_gate = paused ? MP_GATE_CLOSED : epoch + MP_GATE_OFFSET;
    mp_stack_refresh(thread);
    mp_pool_scopes_refresh();
    mp_fibers_refresh(thread);
    while (mp_mapping_notes_write_pending(thread))
        if (!occupy(thread))
            return NULL;
    return thread;
}

struct mp_thread_state *mp_thread_enter_slowly(enum mp_purpose purpose, const void *caller)
{
    if (mp_is_internal)
        return NULL;
    mp_startup();
    if (!mp_control)
        return NULL;
    /* Read before everything that a change of the epoch announces. */
    uint64_t epoch = mp_control->epoch;
    stop_if_exiting();
    uint32_t mode = mp_control->mode;
    if (!mp_process_is_recording() || is_allocators_own_call(caller) ||
        (mode == MP_MODE_DORMANT && purpose != MP_TO_NAME) ||
        (mode == MP_MODE_PAUSED && purpose <= MP_TO_ACQUIRE))
        return NULL;
    struct mp_thread_state *thread = enter_ring(epoch, mode != MP_MODE_RECORDING);
    if (thread && mode == MP_MODE_RECORDING)
        mp_allocator_stats_answer(thread, purpose, caller);
    return thread;
}

void mp_thread_introduce(void)
{
    if (mp_process_is_recording())
        claim_ring(&mp_self);
}
