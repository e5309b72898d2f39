/* How to get from the stack frame at one return address to its caller's, in one word. */
#ifndef MP_PRELOAD_UNWINDING_STEP_H
#define MP_PRELOAD_UNWINDING_STEP_H

#include <stdbool.h>

#include "preload/unwinding/stack_words.h"

enum mp_step_kind {
    MP_STEP_OUTERMOST,     /* there is no caller */
    MP_STEP_SIMPLE,        /* the caller's sp is a register plus an offset */
    MP_STEP_UNTRIED,       /* the same, but it has yet to lead to a return address */
    MP_STEP_DOUBTFUL,      /* the same, but it has led to something else: the tables may be wrong */
    MP_STEP_REALIGNED,     /* it is stored at fp plus that offset, and the caller's fp at fp */
    MP_STEP_SIGNAL,        /* the kernel has saved the interrupted registers on the stack */
    MP_STEP_FRAME_POINTER, /* there is no unwind information, so the frame pointer is the best guess */
    MP_STEP_GO,            /* Go always keeps a frame pointer, which may lead to another stack */
    MP_STEP_COMPLEX,       /* only libunwind can take it */
    MP_STEP_NOT_CODE,      /* the step before was wrong: this is no return address */
};

enum {
    MP_STEP_QUICK = 1, /* it is simple, and reads no further than MP_STEP_QUICK_SLOTS below the caller's sp */
    MP_STEP_FROM_FP = 2,  /* the caller's sp depends on fp */
    MP_STEP_SAVES_FP = 4, /* the caller's fp is on the stack, and not the same as this one */
    MP_STEP_WRAPPER = 8,
};

enum { MP_STEP_MAX_SLOT = (1 << 12) - 1, MP_STEP_MAX_OFFSET = (1 << 19) - 1, MP_STEP_QUICK_SLOTS = 256 };

/* Offsets are in words. The return address and the saved fp lie that far below the caller's sp. */
union mp_unwind_step {
    uint64_t bits;
    struct {
        uint64_t fp_slot : 12; /* without MP_STEP_SAVES_FP, the same as return_slot */
        uint64_t return_slot : 12;
        uint64_t flags : 4;
        uint64_t kind : 4;
        uint64_t module : 12;
        int64_t sp_offset : 20;
    };
};

/*
 * Marks the `ip` of a stack frame that a signal interrupted. It is one past the first byte of the
 * instruction.
 */
#define MP_IP_INTERRUPTED (UINT64_C(1) << 56)

/* A byte of the call, or of the interrupted instruction. */
MP_INLINE uintptr_t mp_code_address(uintptr_t ip)
{
    return (ip & ~MP_IP_INTERRUPTED) - 1;
}

enum { MP_STEP_MAX_WORDS = 5 };

/* What a step depended on, beside the stack frame that it began with. */
struct mp_step_inputs {
    struct mp_stack_word words[MP_STEP_MAX_WORDS]; /* in the order of reading */
    uint32_t word_count;
    /*
     * It is below the stack frame's sp if the step needed a register that a callee had saved, and 0 if the
     * words are not all that it needed.
     */
    uintptr_t lowest_address;
};

/* A test of the whole word takes fewer instructions than one of the field. */
MP_INLINE bool mp_step_has(union mp_unwind_step step, unsigned flags)
{
    return step.bits & (union mp_unwind_step){.flags = flags}.bits;
}

static inline bool mp_step_fits(int64_t offset_bytes, int64_t min_words, int64_t max_words)
{
    return offset_bytes % 8 == 0 && offset_bytes / 8 >= min_words && offset_bytes / 8 <= max_words;
}

/* An untried step, from offsets in bytes; `fp_offset` is 0 if fp is not saved. False if they do not fit. */
static inline bool mp_step_make(union mp_unwind_step *step, bool is_from_fp, int64_t sp_offset,
                                int64_t return_offset, int64_t fp_offset)
{
    *step = (union mp_unwind_step){
        .kind = MP_STEP_UNTRIED,
        .flags = (is_from_fp ? MP_STEP_FROM_FP : 0) | (fp_offset ? MP_STEP_SAVES_FP : 0),
        .sp_offset = sp_offset / 8,
        .return_slot = (uint64_t)return_offset / 8,
        .fp_slot = (uint64_t)(fp_offset ? fp_offset : return_offset) / 8,
    };
    return mp_step_fits(sp_offset, -MP_STEP_MAX_OFFSET, MP_STEP_MAX_OFFSET) &&
           mp_step_fits(return_offset, 1, MP_STEP_MAX_SLOT) && mp_step_fits(fp_offset, 0, MP_STEP_MAX_SLOT);
}

/* A simple, untried or doubtful step as another of those kinds. */
static inline union mp_unwind_step mp_step_as(union mp_unwind_step step, enum mp_step_kind kind)
{
    bool is_quick = kind == MP_STEP_SIMPLE && step.fp_slot <= MP_STEP_QUICK_SLOTS &&
                    step.return_slot <= MP_STEP_QUICK_SLOTS &&
                    (!MP_USUAL_RETURN_SLOT || step.return_slot == MP_USUAL_RETURN_SLOT);
    step.kind = kind;
    step.flags = (step.flags & ~(unsigned)MP_STEP_QUICK) | (is_quick ? MP_STEP_QUICK : 0);
    return step;
}

/* These three are for steps of those kinds too. */
MP_INLINE uintptr_t mp_step_caller_sp(union mp_unwind_step step, struct mp_unwind_frame frame)
{
    return (mp_step_has(step, MP_STEP_FROM_FP) ? frame.fp : frame.sp) + (uintptr_t)step.sp_offset * 8;
}

MP_INLINE const uintptr_t *mp_step_fp_address(union mp_unwind_step step, uintptr_t caller_sp)
{
    return (const uintptr_t *)caller_sp - (step.bits & MP_STEP_MAX_SLOT);
}

MP_INLINE const uintptr_t *mp_step_return_address(union mp_unwind_step step, uintptr_t caller_sp)
{
    bool is_usual = MP_USUAL_RETURN_SLOT && mp_step_has(step, MP_STEP_QUICK);
    return (const uintptr_t *)caller_sp - (is_usual ? MP_USUAL_RETURN_SLOT : step.return_slot);
}

#endif
