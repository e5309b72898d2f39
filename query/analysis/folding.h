/*
 * Tells the user's own stack frames from those of libraries, so that a shortened stack can fold each run of
 * library frames into one step.
 *
 * The standard libraries of C++ and Rust always fold, as does a shared library's code without symbols. A
 * system library's named functions fold too, unless it is named after an installed program: a compiler or an
 * interpreter may be only a launcher, and its library all there is to see.
 */
#ifndef MP_ANALYSIS_FOLDING_H
#define MP_ANALYSIS_FOLDING_H

#include "query/analysis/stacks.h"

/* One frame of the user's, or a run of library frames. */
struct mp_stack_step {
    const struct mp_stack *first;
    const struct mp_stack_frame *outermost; /* in a run, what the user's code called */
    guint count;
    bool is_own;
};

/* A position in a stack. */
struct mp_folding {
    const struct mp_stack *rest;
    const char *program_path; /* NULL if the stack never enters the executable */
    bool under_users_program, under_source_lines;
};

struct mp_folding mp_folding_begin(const struct mp_stack *stack);

/* False at the end, which comes before the callers of main. */
bool mp_folding_next(struct mp_folding *folding, struct mp_stack_step *step);

/* False if the frame is the user's whatever its callers are. */
bool mp_frame_may_fold(const struct mp_stack_frame *frame);

/* Of a site's frames, the first of the user's own, or else the innermost. NULL if it has none. */
const struct mp_stack_frame *mp_telling_frame(const GPtrArray *frames);

#endif
