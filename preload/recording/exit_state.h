/* Getting an exiting process ready for the collector's leak scan. */
#ifndef MP_PRELOAD_RECORDING_EXIT_STATE_H
#define MP_PRELOAD_RECORDING_EXIT_STATE_H

#include "wire/exit_state.h"

void mp_exit_state_resolve(void);

/* Needs an internal section, and mp_process->exiting set. */
void mp_exit_state_fill(struct mp_exit_state *state);

#endif
