/*
 * The quick walk of a stack, which gives only its key. It runs for every allocation, and each instruction in
 * it shows in the overhead.
 */
#ifndef MP_PRELOAD_UNWINDING_WALK_H
#define MP_PRELOAD_UNWINDING_WALK_H

#include "preload/session/process.h"
#include "preload/unwinding/readable.h"
#include "preload/unwinding/shortcut.h"
#include "preload/unwinding/step_cache.h"
#include "wire/hash.h"

/* A key is the hash of the tags and the return addresses, made odd. Stacks with one key count as one. */
enum { MP_NO_KEY = 2, MP_KEY_NEEDS_SHORTCUT = 4 };

MP_INLINE uint64_t mp_walk_first_hash(uint64_t seed, uint32_t tags)
{
    return mp_hash_mix(0, seed | tags);
}

/* It does not branch on the step, since the processor could not predict that. */
MP_INLINE bool mp_walk_to_caller(const struct mp_readable_range *range, struct mp_unwind_frame *frame,
                                 union mp_unwind_step step, struct mp_shortcut_maker *maker)
{
    uintptr_t sp = mp_step_caller_sp(step, *frame), fp = frame->fp;
    if (MP_UNLIKELY(!mp_step_has(step, MP_STEP_QUICK) || !mp_readable_has_below(range, sp)))
        return false;
    uintptr_t saved_fp = *((const uintptr_t *)sp - (step.bits & MP_STEP_MAX_SLOT));
    frame->fp = mp_step_has(step, MP_STEP_SAVES_FP) ? saved_fp : fp;
    frame->sp = sp;
    frame->ip = *((const uintptr_t *)sp - (MP_USUAL_RETURN_SLOT ? MP_USUAL_RETURN_SLOT : step.return_slot));
    if (maker)
        mp_shortcut_add_step(maker, step, fp, *frame);
    frame->ip = mp_plain_return_address(frame->ip);
    return true;
}

/* The key, from cached quick steps alone, or else MP_NO_KEY. Without a `maker`, it leaves a long run of
 * wrappers, as containers have at -O0, to the shortcuts. */
MP_INLINE uint64_t mp_walk(const struct mp_readable_range *range, struct mp_unwind_frame frame, uint64_t hash,
                           struct mp_shortcut_maker *maker)
{
    union mp_unwind_step step;
    for (uint32_t wrappers_left = maker ? MP_MAX_WRAPPER_FRAMES : MP_SHORTCUT_MIN_WRAPPERS - 1;;
         wrappers_left--) {
        hash = mp_hash_mix(hash, frame.ip);
        if (MP_UNLIKELY(!mp_step_cache_find(frame.ip, &step)))
            return MP_NO_KEY;
        if (MP_LIKELY(!mp_step_has(step, MP_STEP_WRAPPER)))
            break;
        if (MP_UNLIKELY(!wrappers_left))
            return maker ? MP_NO_KEY : MP_KEY_NEEDS_SHORTCUT;
        if (MP_UNLIKELY(!mp_walk_to_caller(range, &frame, step, maker)))
            return MP_NO_KEY;
    }
    for (uint32_t steps_left = mp_settings.depth - 1; MP_LIKELY(steps_left);) {
        if (MP_UNLIKELY(!mp_walk_to_caller(range, &frame, step, maker))) {
            bool has_caller =
                mp_step_has(step, MP_STEP_SIMPLE | MP_STEP_REALIGNED | MP_STEP_GUESS | MP_STEP_COMPLEX);
            return has_caller ? MP_NO_KEY : hash | 1;
        }
        hash = mp_hash_mix(hash, frame.ip);
        /* The last frame's step is not needed. */
        if (--steps_left == 0)
            break;
        if (MP_UNLIKELY(!mp_step_cache_find(frame.ip, &step)))
            return MP_NO_KEY;
    }
    return hash | 1;
}

#endif
