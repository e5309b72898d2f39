/*
 * Stopping the threads of a running process with ptrace, and letting them go on. The kernel ties that to one
 * thread of ours, and when it ends releases whatever it still traces.
 */
#ifndef MP_FREEZE_TRACER_H
#define MP_FREEZE_TRACER_H

#include "wire/arch_freeze.h"

#include <glib.h>

struct mp_tracee {
    pid_t tid;
    enum { MP_TRACEE_STOPPING, MP_TRACEE_STOPPED, MP_TRACEE_GONE } state;
    struct user_regs_struct found;     /* as it stopped */
    struct user_regs_struct registers; /* that it will go on with */
    bool was_interrupted;              /* its system call failed with EINTR, and now begins again */
};

struct mp_tracer {
    pid_t pid;
    const struct mp_freeze_guide *guide;
    GPtrArray *tracees;
    GHashTable *by_tid;
    void (*note_stop)(void *context, struct mp_tracee *tracee); /* may be NULL */
    void *context;

    /* May be NULL. It sees an errand begin and end each system call, and gets NULL while that is quiet. */
    void (*watch_errand)(void *data, const struct mp_system_call *call);
    void *watch_data;
};

void mp_tracer_init(struct mp_tracer *tracer, pid_t pid, const struct mp_freeze_guide *guide);
void mp_tracer_clear(struct mp_tracer *tracer);

/*
 * Stops all threads. Returns 0 or an errno: ETIMEDOUT if a thread does not stop, which then
 * stays traced until the calling thread ends.
 */
int mp_tracer_stop(struct mp_tracer *tracer, uint64_t patience_ns);

/* Gives the kernel the tracee's `registers`. */
void mp_tracee_write_registers(struct mp_tracee *tracee);

/*
 * Has a stopped thread run `errand`, and stops it again as it was. `*copy` becomes the pid of the copy that
 * it made, which stays traced, or 0. False if the thread did not come back.
 */
bool mp_tracer_run_errand(struct mp_tracer *tracer, struct mp_tracee *tracee, struct mp_errand *errand,
                          pid_t *copy);

/* Lets the stopped threads go on, and forgets them. */
void mp_tracer_resume(struct mp_tracer *tracer);

/* Waits for the threads that were told to stop. False if one still has not. */
bool mp_tracer_await(const struct mp_tracer *tracer, uint64_t patience_ns);

/* Lets a copy run until its next signal. False, and it is gone, if it does anything else or takes long. */
bool mp_tracer_run_copy(pid_t copy);

/* Lets a copy end, and waits until it has. */
void mp_tracer_end_copy(pid_t copy);

/*
 * For any other thread of ours, while a stop takes long. An exec waits until the tracer has seen the other
 * threads end, and the tracer may be waiting for that exec.
 */
void mp_tracer_reap_ended(pid_t pid);

/* All or nothing. */
bool mp_tracer_read(pid_t tid, uint64_t address, void *buffer, size_t size_bytes);
bool mp_tracer_write(pid_t tid, uint64_t address, const void *buffer, size_t size_bytes);

/* False if it cannot be read. */
bool mp_tracer_read_flag(pid_t tid, uint64_t address);

#endif
