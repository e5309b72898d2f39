#ifndef MP_CPU_SAMPLE_STACK_H
#define MP_CPU_SAMPLE_STACK_H

#include "core/collector/cpu/address_spaces.h"

/*
 * Unwinds a sample's copy of the stack into at least one stack frame, each packed as in the ring. `is_whole`
 * tells whether the last is the outermost.
 */
uint32_t mp_sample_stack(struct mp_address_spaces *spaces, const struct mp_perf_record *sample,
                         uint64_t *frames, uint32_t max_frames, bool *is_whole);

#endif
