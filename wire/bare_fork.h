/* Children that the program does not notice. */
#ifndef MP_WIRE_BARE_FORK_H
#define MP_WIRE_BARE_FORK_H

#include <errno.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* Unlike fork, it runs none of the program's handlers. With no exit signal, wait() does not see the child. */
static inline pid_t mp_bare_fork(int exit_signal)
{
    return (pid_t)syscall(SYS_clone, exit_signal, 0, 0, 0, 0);
}

static inline pid_t mp_fork_unseen(void)
{
    pid_t child = mp_bare_fork(0);
    /* Emulators know only the ordinary kind of child. */
    return child < 0 && errno == EINVAL ? mp_bare_fork(SIGCHLD) : child;
}

/* Returns its wait status. */
static inline int mp_reap(pid_t child)
{
    int status = -1;
    while (syscall(SYS_wait4, child, &status, __WALL, NULL) < 0 && errno == EINTR) {
    }
    return status;
}

#endif
