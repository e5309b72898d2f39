/* Taking one step, from a stack frame to its caller's. */
#ifndef MP_PRELOAD_UNWINDING_STEPPING_H
#define MP_PRELOAD_UNWINDING_STEPPING_H

#include "preload/unwinding/readable.h"
#include "preload/unwinding/step.h"

/* False, with `frame` unchanged, if the step needs care. It branches on nothing that is hard to predict. */
MP_INLINE bool mp_step_quickly(const struct mp_readable_memory *memory, struct mp_unwind_frame *frame,
                               union mp_unwind_step step)
{
    uintptr_t sp = mp_step_caller_sp(step, *frame);
    if (MP_UNLIKELY(!mp_step_has(step, MP_STEP_QUICK) || !mp_readable_has_below(memory, sp)))
        return false;
    uintptr_t saved_fp = *mp_step_fp_address(step, sp);
    frame->fp = mp_step_has(step, MP_STEP_SAVES_FP) ? saved_fp : frame->fp;
    frame->sp = sp;
    frame->ip = mp_plain_return_address(*mp_step_return_address(step, sp));
    return true;
}

enum mp_step_outcome {
    MP_STEP_TAKEN,
    MP_STEP_TAKEN_IN_DOUBT, /* what follows may be left over from an earlier stack */
    MP_STEP_AT_END,         /* of a thread or a fiber */
    MP_STEP_FAILED,         /* there seems to be a caller, but it cannot be found */
};

/*
 * Any step of the calling thread's stack. It fills `inputs` whatever the outcome. `is_in_doubt`: an earlier
 * step of this walk was taken so.
 */
enum mp_step_outcome mp_step_carefully(struct mp_readable_memory *memory, struct mp_unwind_frame *frame,
                                       union mp_unwind_step step, bool is_in_doubt,
                                       struct mp_step_inputs *inputs);

#endif
