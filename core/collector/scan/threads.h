/* Stopping the other threads of an exiting process for good, and reading their registers. */
#ifndef MP_COLLECTOR_THREADS_H
#define MP_COLLECTOR_THREADS_H

#include <glib.h>
#include <sys/types.h>

#include "wire/exit_state.h"

enum { MP_THREAD_WORDS = 128 };

struct mp_stopped_thread {
    uint64_t sp, thread_pointer; /* 0 if it could not be stopped */
    uint64_t registers[MP_THREAD_WORDS];
};

/* An array of struct mp_stopped_thread, for every thread but the one that exits. `pid` is the process's in
 * our pid namespace, `own_pid` in its own. Call it before the last events are read: a running thread could
 * still put a block that we do not know at the head of a list. */
GArray *mp_threads_stop(pid_t pid, pid_t own_pid, const struct mp_exit_state *state);

#endif
