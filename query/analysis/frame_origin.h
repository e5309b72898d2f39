/* Whose code a stack frame is in, as far as its names tell. */
#ifndef MP_ANALYSIS_FRAME_ORIGIN_H
#define MP_ANALYSIS_FRAME_ORIGIN_H

#include "query/analysis/stacks.h"

/* Sets in_library, is_installed, is_standard and is_start_up. */
void mp_frame_find_origin(struct mp_stack_frame *frame);

#endif
