/* How a process ended, found out by one that is not its parent. */
#ifndef MP_COLLECTOR_EXIT_STATUS_H
#define MP_COLLECTOR_EXIT_STATUS_H

#include <stdbool.h>
#include <sys/types.h>

enum mp_ending { MP_ENDING_NONE, MP_ENDING_EXIT, MP_ENDING_SIGNAL, MP_ENDING_EXEC, MP_ENDING_UNKNOWN };

struct mp_exit_status {
    enum mp_ending ending;
    int number; /* the exit code or the signal */
};

/* For a process that has ended. Before Linux 6.15 it is known only until the parent has waited for it. */
struct mp_exit_status mp_exit_status_read(pid_t pid, int pidfd);

/* As `processes.ending` has it. */
const char *mp_ending_name(enum mp_ending ending);

/* Whether the pid is gone or a zombie. */
bool mp_has_exited(pid_t pid);

#endif
