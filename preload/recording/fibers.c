#include "preload/recording/fibers.h"

#include <string.h>

#include "preload/recording/mapping_notes.h"
#include "preload/recording/note.h"
#include "preload/recording/pool_scopes.h"
#include "wire/hash.h"

enum { SLOT_BITS = 18, SLOTS = 1 << SLOT_BITS, PROBES = 24 };

static __thread struct {
    uint64_t context_key;    /* 0 on the thread's own stack */
    uint64_t named_key;      /* 0 unless a named fiber is entered */
    uint64_t context_scopes; /* while one is */
} running;

/* The named fibers that were left inside a pool scope. Others take no room. */
static struct slot {
    _Atomic uint64_t key, scopes;
} * _Atomic suspended;

static _Atomic bool has_zones;

uint64_t mp_fibers_own_key(void)
{
    return (uintptr_t)&running;
}

static uint64_t context_key(void)
{
    return running.context_key ? running.context_key : mp_fibers_own_key();
}

uint64_t mp_fibers_running_key(void)
{
    return running.named_key ? running.named_key : context_key();
}

static void write_switch(struct mp_thread_state *thread, unsigned facts, const char *name, size_t length)
{
    thread->fiber_key = running.named_key ? running.named_key : running.context_key;
    mp_note_write(thread, MP_NOTE_FIBER, MP_VALUES(mp_fibers_running_key(), mp_fibers_own_key(), facts), name,
                  length);
}

/* Call it before `running` changes, or the slow path would tell of the change first. */
static struct mp_thread_state *enter_ring(void)
{
    return has_zones || running.named_key ? mp_thread_enter(MP_TO_RELEASE) : NULL;
}

static void tell(struct mp_thread_state *thread, unsigned facts, const char *name, size_t length)
{
    if (!thread)
        return;
    write_switch(thread, facts, name, length);
    mp_thread_leave(thread);
}

void mp_fibers_refresh(struct mp_thread_state *thread)
{
    if (has_zones && thread->fiber_key != (running.named_key ? running.named_key : running.context_key))
        write_switch(thread, 0, NULL, 0);
}

void mp_fibers_announce_zones(void)
{
    /* The new epoch makes every thread call mp_fibers_refresh before its first zone. */
    static _Atomic bool is_announced;
    if (MP_LIKELY(is_announced) || !mp_control)
        return;
    has_zones = true;
    mp_control->epoch++;
    is_announced = true;
}

bool mp_fibers_have_zones(void)
{
    return has_zones;
}

static struct slot *slot_at(struct slot *all, uint64_t key, uint64_t probe)
{
    return &all[((key >> (64 - SLOT_BITS)) + probe) % SLOTS];
}

static void keep_scopes(uint64_t key, uint64_t scopes)
{
    struct slot *all = mp_mapping_notes_map_once((void *_Atomic *)&suspended, SLOTS * sizeof *all);
    if (!all)
        return;
    for (int probe = 0; probe < PROBES; probe++) {
        struct slot *slot = slot_at(all, key, probe);
        uint64_t none = 0;
        if (!slot->key && atomic_compare_exchange_strong(&slot->key, &none, key)) {
            atomic_store_explicit(&slot->scopes, scopes, memory_order_release);
            return;
        }
    }
    /* With so many, most were abandoned. */
    struct slot *victim = slot_at(all, key, mp_counter() % PROBES);
    victim->key = key;
    victim->scopes = scopes;
    static _Atomic bool is_reported;
    if (!atomic_exchange(&is_reported, true))
        mp_note_problem(MP_PROBLEM_LIMIT,
                        "with over 100000 named fibers suspended in pool scopes, some have lost their pool");
}

static uint64_t take_scopes(uint64_t key)
{
    struct slot *all = suspended;
    for (int probe = 0; all && probe < PROBES; probe++) {
        struct slot *slot = slot_at(all, key, probe);
        if (slot->key == key) {
            uint64_t scopes = slot->scopes;
            atomic_store_explicit(&slot->scopes, 0, memory_order_relaxed);
            atomic_store_explicit(&slot->key, 0, memory_order_release);
            return scopes;
        }
    }
    return 0;
}

/* Odd, unlike a thread's own key. */
static uint64_t key_of_name(const char *name, size_t length)
{
    uint64_t hash = length;
    for (size_t i = 0; i < length; i++)
        hash = mp_hash_mix(hash, (unsigned char)name[i]);
    return mp_hash_mix(hash, 0) | 1;
}

/* A key of 0 goes back to the context's own fiber. */
static void switch_by_name(uint64_t key, const char *name, size_t length)
{
    if (key == running.named_key || !mp_control)
        return;
    uint64_t scopes = mp_pool_scopes_save();
    if (!running.named_key)
        running.context_scopes = scopes;
    else if (scopes)
        keep_scopes(running.named_key, scopes);
    mp_pool_scopes_restore(key ? take_scopes(key) : running.context_scopes);
    /* Only now is the name at hand, so this is told even before the first zone. */
    struct mp_thread_state *thread = key ? mp_thread_enter(MP_TO_RELEASE) : enter_ring();
    running.named_key = key;
    tell(thread, 0, name, length);
}

void mp_fibers_enter(const char *name)
{
    size_t length = mp_checked_length(&name, SIZE_MAX, MP_MAX_NAME_BYTES);
    switch_by_name(key_of_name(name, length), name, length);
}

void mp_fibers_leave(void)
{
    switch_by_name(0, NULL, 0);
}

struct mp_fiber_state mp_fibers_state(void)
{
    return (struct mp_fiber_state){context_key(),
                                   running.named_key ? running.context_scopes : mp_pool_scopes_save()};
}

void mp_fibers_switch(struct mp_fiber_state next, unsigned facts)
{
    bool is_jump = next.key == context_key() && !(facts & MP_SWITCH_BEGINS);
    struct mp_thread_state *thread = running.named_key || is_jump ? NULL : enter_ring();
    running.context_key = next.key == mp_fibers_own_key() ? 0 : next.key;
    if (running.named_key) {
        running.context_scopes = next.scopes;
    } else if (is_jump) {
        mp_pool_scopes_go_back(next.scopes);
    } else {
        if (facts & MP_SWITCH_ENDS)
            mp_pool_scopes_go_back(0);
        mp_pool_scopes_restore(next.scopes);
        tell(thread, facts, NULL, 0);
    }
}

void mp_fibers_recognize(uint64_t key)
{
    struct mp_thread_state *thread = running.named_key ? NULL : enter_ring();
    running.context_key = key;
    tell(thread, MP_SWITCH_RENAMES, NULL, 0);
}
