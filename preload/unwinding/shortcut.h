/*
 * A deep walk is a chain of loads that each wait for the last. A shortcut lists the words that an earlier
 * walk from the same place depended on; those can be compared all at once, and if none has changed, neither
 * has the stack.
 */
#ifndef MP_PRELOAD_UNWINDING_SHORTCUT_H
#define MP_PRELOAD_UNWINDING_SHORTCUT_H

#include <stdbool.h>
#include <stddef.h>

#include "preload/unwinding/step.h"

enum { MP_SHORTCUT_MIN_DEPTH = 8, MP_SHORTCUT_MIN_WRAPPERS = 3, MP_SHORTCUT_VALUE_BITS = 48 };

struct mp_shortcut {
    uint64_t start; /* a hash of where the walk began; 0 while the rest is not valid */
    uint64_t key;
    uint64_t fp, fp_mask; /* all ones if the walk used the frame pointer that it began with */
    uint32_t count, top_bytes;
    uint64_t words[]; /* the distance from sp in words, above the value */
};

/* Each frame may need its return address and a frame pointer, and wrappers come on top. */
static inline uint32_t mp_shortcut_capacity(uint32_t depth)
{
    return 2 * depth + 32;
}

static inline size_t mp_shortcut_bytes(uint32_t depth)
{
    return sizeof(struct mp_shortcut) + mp_shortcut_capacity(depth) * sizeof(uint64_t);
}

/* The stack must be readable from sp to top_bytes above it. */
MP_INLINE bool mp_shortcut_holds(const struct mp_shortcut *shortcut, struct mp_unwind_frame frame)
{
    const uint64_t *stack = (const uint64_t *)frame.sp;
    uint64_t difference = (shortcut->fp ^ frame.fp) & shortcut->fp_mask;
    for (uint32_t i = 0; i < shortcut->count && !difference; i++) {
        uint64_t word = shortcut->words[i];
        difference =
            stack[word >> MP_SHORTCUT_VALUE_BITS] ^ (word & ((UINT64_C(1) << MP_SHORTCUT_VALUE_BITS) - 1));
    }
    return !difference;
}

/* Fills a shortcut during a walk. */
struct mp_shortcut_maker {
    struct mp_shortcut *shortcut;
    uintptr_t first_sp, top_bytes;
    uintptr_t fp_address; /* where the present frame pointer was read; 0 if it is still the first one */
    uint32_t count, capacity;
    bool failed;
};

MP_INLINE void mp_shortcut_add_word(struct mp_shortcut_maker *maker, uintptr_t address, uint64_t value)
{
    uint64_t offset = address - maker->first_sp;
    if (MP_UNLIKELY(offset / 8 >> (64 - MP_SHORTCUT_VALUE_BITS) || value >> MP_SHORTCUT_VALUE_BITS ||
                    maker->count == maker->capacity)) {
        maker->failed = true;
        return;
    }
    maker->shortcut->words[maker->count++] = offset / 8 << MP_SHORTCUT_VALUE_BITS | value;
    maker->top_bytes = offset > maker->top_bytes ? offset : maker->top_bytes;
}

/* After a simple step that began with the frame pointer `fp` and led to `caller`. */
MP_INLINE void mp_shortcut_add_step(struct mp_shortcut_maker *maker, union mp_unwind_step step, uintptr_t fp,
                                    struct mp_unwind_frame caller)
{
    if (step.flags & MP_STEP_FROM_FP) {
        if (maker->fp_address)
            mp_shortcut_add_word(maker, maker->fp_address, fp);
        else
            maker->shortcut->fp_mask = UINT64_MAX;
    }
    if (step.flags & MP_STEP_SAVES_FP)
        maker->fp_address = caller.sp - (uintptr_t)step.fp_slot * 8;
    mp_shortcut_add_word(maker, caller.sp - (uintptr_t)step.return_slot * 8, caller.ip);
}

#endif
