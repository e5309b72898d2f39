/*
 * Reading a step straight from the unwind tables, where they use only what compilers write for ordinary
 * functions. That needs no lock and no stack of its own, and takes a tenth of libunwind's time.
 */
#ifndef MP_PRELOAD_UNWINDING_USUAL_STEPS_H
#define MP_PRELOAD_UNWINDING_USUAL_STEPS_H

#include "preload/unwinding/step.h"
#include "preload/unwinding/unwind_tables.h"

/* The untried step at `address`, as mp_unwinder_find_step would give it. False: ask that. */
bool mp_usual_step_read(const struct mp_unwind_entry *entry, uintptr_t address, union mp_unwind_step *step);

#endif
