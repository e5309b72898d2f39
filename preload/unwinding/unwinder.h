/*
 * libunwind, kept from harming the program. It runs over an address space of our own, so it opens no pipe,
 * takes no lock of the loader's and keeps no cache that could go stale; and on a stack of our own.
 */
#ifndef MP_PRELOAD_UNWINDING_UNWINDER_H
#define MP_PRELOAD_UNWINDING_UNWINDER_H

#include <stddef.h>

#include "preload/unwinding/step.h"
#include "wire/exit_state.h"

bool mp_unwinder_init(void);

/* Runs `job` in an internal section, under the unwinder's lock and on its stack. */
void mp_unwinder_run(void (*job)(void *), void *argument);

/* Within a job: the step for a return address, without its module. */
union mp_unwind_step mp_unwinder_find_step(uintptr_t ip);

/* Walks the calling thread's stack, and stores the return addresses from the frame whose sp is `first_sp` on.
 */
size_t mp_unwinder_walk(uintptr_t first_sp, uint64_t *addresses, size_t capacity);

/* The calling thread's first frame beyond the shim and the C library, in which `libc` is an address. */
void mp_unwinder_find_exit_caller(void *libc, struct mp_exit_caller *caller);

/* These keep a child from inheriting libunwind's locks while they are held. */
void mp_unwinder_before_fork(void);
void mp_unwinder_after_fork_in_parent(void);
void mp_unwinder_after_fork_in_child(void);

#endif
