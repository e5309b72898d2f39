/* --cpu: puts the kernel's samples among the program's events, so that each finds its thread in its zone. */
#ifndef MP_CPU_SAMPLER_H
#define MP_CPU_SAMPLER_H

#include "core/collector/collector.h"

/* NULL, with a row in `problems`, if the kernel refuses. */
struct mp_sampler *mp_sampler_start(struct mp_collector *collector, pid_t pid);

/* Writes the totals that have changed. NULL is allowed. */
void mp_sampler_write(struct mp_sampler *sampler);

#endif
