/* Stopping the other threads of an exiting process for good, and reading their registers. */
#ifndef MP_COLLECTOR_THREADS_H
#define MP_COLLECTOR_THREADS_H

#include "core/collector/ledger/processes.h"
#include "wire/exit_state.h"

enum { MP_THREAD_WORDS = 128 };

struct mp_stopped_thread {
    uint64_t sp, thread_pointer; /* 0 if it could not be stopped */
    uint64_t registers[MP_THREAD_WORDS];
};

/* An array of struct mp_stopped_thread, for every thread but the one that exits. */
GArray *mp_threads_stop(const struct mp_process *process, const struct mp_exit_state *state);

#endif
