/* Getting a process ready for the collector's leak scan. */
#ifndef MP_PRELOAD_RECORDING_EXIT_STATE_H
#define MP_PRELOAD_RECORDING_EXIT_STATE_H

#include <signal.h>
#include <stdbool.h>
#include <ucontext.h>

#include "wire/exit_state.h"

/* For hooks/stack_switching.c. */
extern __thread stack_t mp_signal_stack;
extern _Atomic bool mp_has_fibers;
extern int (*mp_real_sigaltstack)(const stack_t *, stack_t *);

/* Fills in mp_freeze_guide too. */
void mp_exit_state_resolve(void);

/* Under Yama, only an ancestor could look at the process otherwise. A child does not inherit it. */
void mp_exit_state_allow_collector(void);

/* Returns once the process has been frozen. `name` may be NULL. */
void mp_ask_for_snapshot(const char *name);

/* Needs an internal section, and mp_process->exiting set. */
void mp_exit_state_fill(struct mp_exit_state *state);

#endif
