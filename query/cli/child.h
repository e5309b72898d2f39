/* The program under `memprof run`, which should behave as if it had been started directly. */
#ifndef MP_CLI_CHILD_H
#define MP_CLI_CHILD_H

#include <glib.h>
#include <signal.h>
#include <stdbool.h>

#include "wire/session.h"

struct mp_child {
    pid_t pid, witness_pid;
    int socket, witness_socket;
    int tether[2];    /* a pipe whose closing kills the program */
    sigset_t relayed; /* blocked in this process from mp_child_fork on */
};

/* Forks a process that waits for mp_child_release before it runs `argv` with that LD_PRELOAD. */
bool mp_child_fork(struct mp_child *child, char **argv, const char *preload, GError **error);

/*
 * Lets it run the program in that session, and closes our copies of its descriptors, but for standard error.
 * If this process is killed from then on, so is the program. Returns 0, or why exec failed.
 */
int mp_child_release(struct mp_child *child, const struct mp_session *session);

/* Passes signals on until it has ended. It stays a zombie, so that the collector can see how. */
void mp_child_wait(struct mp_child *child);

/* Returns its wait status. One that was never released ends without running anything. */
int mp_child_reap(struct mp_child *child);

/* Ends this process as the wait status says. */
G_NORETURN void mp_exit_like(int wait_status);

#endif
