/* Stopping the other threads of an exiting process for good, and reading their registers. */
#ifndef MP_COLLECTOR_THREADS_H
#define MP_COLLECTOR_THREADS_H

#include "core/collector/memory/remote.h"
#include "core/collector/system/tasks.h"
#include "wire/arch_threads.h"
#include "wire/exit_state.h"

struct mp_stopped_thread {
    pid_t tid;       /* in the process's own pid namespace */
    bool is_stopped; /* if not, only `call` is known */
    struct user_regs_struct registers;
    uint64_t vectors[MP_VECTOR_WORDS];
    struct mp_blocked_call call;
};

/*
 * An array of struct mp_stopped_thread, for every thread but the one that exits. `pid` is the process's in
 * our pid namespace, `own_pid` in its own. Call it before the last events are read: a running thread could
 * still put a block that we do not know at the head of a list.
 */
GArray *mp_threads_stop(pid_t pid, pid_t own_pid, const struct mp_exit_state *state);

/* For a thread that the calling thread has stopped with ptrace, and whose other registers are filled in. */
void mp_threads_read_vectors(pid_t tid, struct mp_stopped_thread *thread);

/*
 * Fills in the registers from the ucontext_t that the kernel gave a signal handler. That does not say which
 * system call was interrupted, if one was, so `call` stands in. Returns the end of the kernel's frame.
 */
uint64_t mp_threads_read_signal_context(struct mp_remote *remote, uint64_t address, int64_t call,
                                        struct mp_stopped_thread *thread);

#endif
