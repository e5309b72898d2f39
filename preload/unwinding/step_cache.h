/* The cache of unwind steps, shared by all threads and read without a lock. */
#ifndef MP_PRELOAD_UNWINDING_STEP_CACHE_H
#define MP_PRELOAD_UNWINDING_STEP_CACHE_H

#include <stdalign.h>
#include <stdatomic.h>

#include "preload/session/real.h"
#include "preload/unwinding/step.h"

enum { MP_STEP_SEQUELS = 2 };

/*
 * `check` is the address xor the step, so an entry that is read while it changes matches nothing.
 *
 * A large program's steps miss the cache, one after the other. But code tends to run in the order in which it
 * first ran, so an entry knows a few that were added soon after it, and a walk fetches those ahead.
 */
struct mp_step_entry {
    alignas(32) _Atomic uint64_t check;
    _Atomic uint64_t step, ip;
    _Atomic int32_t sequels[MP_STEP_SEQUELS]; /* how many bytes away they are */
};

extern MP_HIDDEN struct mp_step_table {
    struct mp_step_entry *_Atomic entries;
    _Atomic uintptr_t offset_mask; /* it only grows */
} mp_step_table;

bool mp_step_cache_init(void);

/* The entry that has `ip`, or the empty one where it belongs. */
MP_INLINE struct mp_step_entry *mp_step_cache_probe(uintptr_t ip, union mp_unwind_step *step, bool *found)
{
    /* Nearby code gets nearby entries. There is one for every four bytes, or dense calls would pile up. */
    enum { ENTRY_BYTES = sizeof(struct mp_step_entry) };
    for (uintptr_t offset = ip * (ENTRY_BYTES / 4);; offset += ENTRY_BYTES) {
        offset &= atomic_load_explicit(&mp_step_table.offset_mask, memory_order_acquire);
        char *entries = (char *)atomic_load_explicit(&mp_step_table.entries, memory_order_relaxed);
        struct mp_step_entry *entry = (void *)(entries + offset);
        uint64_t check = atomic_load_explicit(&entry->check, memory_order_relaxed);
        step->bits = atomic_load_explicit(&entry->step, memory_order_relaxed);
        if (MP_LIKELY((check ^ step->bits) == ip)) {
            *found = true;
            return entry;
        }
        if (MP_UNLIKELY(check == 0)) {
            *found = false;
            return entry;
        }
    }
}

/* The address 0 is always found, as the outermost stack frame. */
MP_INLINE bool mp_step_cache_find(uintptr_t ip, union mp_unwind_step *step)
{
    bool found;
    const struct mp_step_entry *entry = mp_step_cache_probe(ip, step, &found);
#pragma GCC unroll 2
    for (int i = 0; i < MP_STEP_SEQUELS; i++)
        __builtin_prefetch((const char *)entry +
                           atomic_load_explicit(&entry->sequels[i], memory_order_relaxed));
    return found;
}

union mp_unwind_step mp_step_cache_add(uintptr_t ip);

/* From the cache, or else from libunwind. */
MP_INLINE union mp_unwind_step mp_step_cache_get(uintptr_t ip)
{
    union mp_unwind_step step;
    return MP_LIKELY(mp_step_cache_find(ip, &step)) ? step : mp_step_cache_add(ip);
}

/* Makes an untried step simple, or either of those doubtful. */
void mp_step_cache_judge(uintptr_t ip, enum mp_step_kind kind);

/* Whether a word that a step has read can be a return address. For generated code it asks the kernel. */
bool mp_step_cache_is_return_address(uintptr_t ip);

void mp_step_cache_drop_unloaded(void);

/*
 * Call on every free. The loader frees a library's records after unmapping it and before it lets anything
 * else be loaded, so this sees every unload in time, libc's own among them.
 */
MP_INLINE void mp_step_cache_watch_loader(void)
{
    if (MP_UNLIKELY(mp_real.loader->r_state == RT_DELETE))
        mp_step_cache_drop_unloaded();
}

#endif
