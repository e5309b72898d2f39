/* How to get from the frame at one return address to its caller's, in one word. */
#ifndef MP_PRELOAD_UNWINDING_STEP_H
#define MP_PRELOAD_UNWINDING_STEP_H

#include <stdbool.h>

#include "wire/arch.h"

/* With none of the first four flags, the frame is the outermost. */
enum {
    MP_STEP_SIMPLE = 1,    /* the caller's sp is a register plus an offset */
    MP_STEP_REALIGNED = 2, /* it is stored at fp plus that offset, and the caller's fp at fp */
    MP_STEP_GUESS = 4,     /* there is no unwind information: try the frame pointer */
    MP_STEP_COMPLEX = 8,   /* only libunwind can step over it */
    MP_STEP_FROM_FP = 16,  /* the register is fp rather than sp */
    MP_STEP_WRAPPER = 32,
    MP_STEP_SAVES_FP = 64,
    MP_STEP_QUICK =
        128, /* it is simple, and reads no further than MP_STEP_QUICK_SLOTS below the caller's sp */
};

enum { MP_STEP_MAX_SLOT = (1 << 12) - 1, MP_STEP_MAX_OFFSET = (1 << 19) - 1, MP_STEP_QUICK_SLOTS = 256 };

/* Offsets are in words. The return address and the saved fp lie that far below the caller's sp. */
union mp_unwind_step {
    uint64_t bits;
    struct {
        uint64_t fp_slot : 12; /* without MP_STEP_SAVES_FP, the same as return_slot */
        uint64_t return_slot : 12;
        uint64_t flags : 8;
        uint64_t module : 12;
        int64_t sp_offset : 20;
    };
};

/* A test of the whole word takes fewer instructions than one of the field. */
MP_INLINE bool mp_step_has(union mp_unwind_step step, unsigned flags)
{
    return step.bits & (union mp_unwind_step){.flags = flags}.bits;
}

MP_INLINE uintptr_t mp_step_caller_sp(union mp_unwind_step step, struct mp_unwind_frame frame)
{
    return (mp_step_has(step, MP_STEP_FROM_FP) ? frame.fp : frame.sp) + (uintptr_t)step.sp_offset * 8;
}

#endif
