/* What /proc says of a process's threads. */
#ifndef MP_COLLECTOR_TASKS_H
#define MP_COLLECTOR_TASKS_H

#include <glib.h>
#include <sys/types.h>

/* An array of pid_t, the first thread first. It is empty if the process is gone. */
GArray *mp_tasks_list(pid_t pid);

/* The contents of one of a thread's files, or NULL. */
char *mp_tasks_read(pid_t pid, pid_t tid, const char *name);

/* Its `stat`, from the letter of its state on, or NULL. */
char *mp_tasks_read_state(pid_t pid, pid_t tid);

#endif
