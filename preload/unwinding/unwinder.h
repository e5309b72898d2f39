/*
 * libunwind, kept from harming the program. It runs over an address space of our own, so it opens no pipe,
 * takes no lock of the loader's and keeps no cache that could go stale; and on a stack of our own.
 */
#ifndef MP_PRELOAD_UNWINDING_UNWINDER_H
#define MP_PRELOAD_UNWINDING_UNWINDER_H

#include <stddef.h>

#include "preload/unwinding/step.h"
#include "wire/exit_state.h"
#include "wire/ring.h"

bool mp_unwinder_init(void);

/* Runs `job` in an internal section, under the unwinder's lock and on its stack. */
void mp_unwinder_run(void (*job)(void *), void *argument);

/* Within a job: the step for a return address, without its module. False if the unwind tables have none. */
bool mp_unwinder_find_step(uintptr_t ip, union mp_unwind_step *step);

/* Within a job: whether the unwind tables have a function that begins there. */
bool mp_unwinder_is_function_start(uintptr_t address);

/*
 * Moves `frame`, one of the calling thread's, to its caller, and adds to `inputs`. It takes many
 * microseconds.
 */
bool mp_unwinder_step(struct mp_unwind_frame *frame, struct mp_step_inputs *inputs);

struct mp_plain_walk {
    uintptr_t ips[MP_MAX_FRAMES + 1]; /* innermost first */
    uint32_t count;
    bool is_whole;      /* the unwind tables say that the last has no caller */
    bool may_end_early; /* this libunwind can be wrong about that */
};

/* From `frame`, one of the calling thread's, by libunwind alone, for as long as there are unwind tables. */
void mp_unwinder_walk(struct mp_unwind_frame frame, uint32_t max_count, struct mp_plain_walk *walk);

/* The calling thread's first frame beyond the shim and the C library, in which `libc` is an address. */
void mp_unwinder_find_exit_caller(void *libc, struct mp_exit_caller *caller);

/* These keep a child from inheriting libunwind's locks while they are held. */
void mp_unwinder_before_fork(void);
void mp_unwinder_after_fork_in_parent(void);
void mp_unwinder_after_fork_in_child(void);

#endif
