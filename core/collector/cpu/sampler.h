/* --cpu: puts the kernel's samples among the program's events, so that each finds its thread in its zone. */
#ifndef MP_CPU_SAMPLER_H
#define MP_CPU_SAMPLER_H

#include "core/collector/intake/intake.h"
#include "core/collector/ledger/ledger.h"

struct mp_sampler_setup {
    pid_t pid;
    uint32_t hz;
    uint64_t zero_monotonic_ns; /* CLOCK_MONOTONIC at time 0 */
    struct mp_modules *modules;
    struct mp_origins *origins;
    struct mp_intake *intake;
    struct mp_ledger *ledger;
    struct mp_problems *problems;
};

/* NULL, with a row in `problems`, if the kernel refuses. */
struct mp_sampler *mp_sampler_start(const struct mp_sampler_setup *setup);

/* Every stack must have its names. */
void mp_sampler_write(struct mp_sampler *sampler, struct mp_store *store, struct mp_site_stacks *stacks);

#endif
