/*
 * The walk under --no-callers: through the wrappers and `depth` useful stack frames, for their hash alone. It
 * runs for every allocation, and each instruction in it shows in the overhead.
 */
#ifndef MP_PRELOAD_UNWINDING_SHORT_WALK_H
#define MP_PRELOAD_UNWINDING_SHORT_WALK_H

#include "preload/session/process.h"
#include "preload/unwinding/step_cache.h"
#include "preload/unwinding/stepping.h"
#include "wire/hash.h"

/* The walker recognises a longer run, as containers have at -O0, faster than this can walk it. */
enum { MP_SHORT_WALK_MAX_WRAPPERS = 2 };

/* Mixes each return address into `hash`. 0 if that takes more than quick steps from the cache. */
MP_INLINE uint64_t mp_short_walk(const struct mp_readable_memory *memory, struct mp_unwind_frame frame,
                                 uint64_t hash)
{
    if (MP_UNLIKELY(mp_readable_is_stale(memory)))
        return 0;
    union mp_unwind_step step;
    for (uint32_t wrappers_left = MP_SHORT_WALK_MAX_WRAPPERS;; wrappers_left--) {
        hash = mp_hash_mix(hash, frame.ip);
        if (MP_UNLIKELY(!mp_step_cache_find(frame.ip, &step)))
            return 0;
        if (MP_LIKELY(!mp_step_has(step, MP_STEP_WRAPPER)))
            break;
        if (MP_UNLIKELY(!wrappers_left || !mp_step_quickly(memory, &frame, step)))
            return 0;
    }
    for (uint32_t steps_left = mp_settings.depth - 1; MP_LIKELY(steps_left);) {
        if (MP_UNLIKELY(!mp_step_quickly(memory, &frame, step)))
            return step.kind == MP_STEP_OUTERMOST ? hash : 0;
        hash = mp_hash_mix(hash, frame.ip);
        /* The last step is not needed. */
        if (--steps_left == 0)
            break;
        if (MP_UNLIKELY(!mp_step_cache_find(frame.ip, &step)))
            return 0;
    }
    return hash;
}

#endif
