/* How to get from the frame at one return address to its caller's, in one word. */
#ifndef MP_PRELOAD_RULE_H
#define MP_PRELOAD_RULE_H

#include <stdbool.h>

#include "wire/arch.h"

/* With none of the first four flags, the frame is the outermost. */
enum {
    MP_RULE_SIMPLE = 1,    /* the caller's sp is a register plus an offset */
    MP_RULE_REALIGNED = 2, /* it is stored at fp plus that offset, and the caller's fp at fp */
    MP_RULE_GUESS = 4,     /* there is no unwind information: try the frame pointer */
    MP_RULE_COMPLEX = 8,   /* only libunwind can step over it */
    MP_RULE_FROM_FP = 16,  /* the register is fp rather than sp */
    MP_RULE_WRAPPER = 32,
    MP_RULE_SAVES_FP = 64,
    MP_RULE_QUICK =
        128, /* it is simple, and reads no further than MP_RULE_QUICK_SLOTS below the caller's sp */
};

enum { MP_RULE_MAX_SLOT = (1 << 12) - 1, MP_RULE_MAX_OFFSET = (1 << 19) - 1, MP_RULE_QUICK_SLOTS = 256 };

/* Offsets are in words. The return address and the saved fp lie that far below the caller's sp. */
union mp_rule {
    uint64_t bits;
    struct {
        uint64_t fp_slot : 12; /* without MP_RULE_SAVES_FP, the same as return_slot */
        uint64_t return_slot : 12;
        uint64_t flags : 8;
        uint64_t module : 12;
        int64_t sp_offset : 20;
    };
};

/* A test of the whole word takes fewer instructions than one of the field. */
MP_INLINE bool mp_rule_has(union mp_rule rule, unsigned flags)
{
    return rule.bits & (union mp_rule){.flags = flags}.bits;
}

MP_INLINE uintptr_t mp_rule_caller_sp(union mp_rule rule, struct mp_frame frame)
{
    return (mp_rule_has(rule, MP_RULE_FROM_FP) ? frame.fp : frame.sp) + (uintptr_t)rule.sp_offset * 8;
}

#endif
