/* The test mode MEMPROF_CHECK_STACKS: every stack that a slot stands for must equal a plain walk's. */
#ifndef MP_PRELOAD_RECORDING_STACK_CHECK_H
#define MP_PRELOAD_RECORDING_STACK_CHECK_H

#include "preload/recording/rings.h"

/*
 * For the slot that was just found for `frame` and `tags`. `written` is where the thread's cursor was before.
 * It kills the program if the collector would take the slot for another stack than libunwind finds.
 */
void mp_stack_check(struct mp_thread_state *thread, const uint64_t *written, struct mp_unwind_frame frame,
                    uint32_t tags, uint32_t slot);

#endif
