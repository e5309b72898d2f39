/* What /proc says of a process's threads. */
#ifndef MP_COLLECTOR_TASKS_H
#define MP_COLLECTOR_TASKS_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* An array of pid_t, the first thread first. It is empty if the process is gone. */
GArray *mp_tasks_list(pid_t pid);

/* The same for all processes, in rising order. */
GArray *mp_tasks_list_processes(void);

/* The contents of one of a thread's files, or NULL. */
char *mp_tasks_read(pid_t pid, pid_t tid, const char *name);

/* The same, but it stops once the text so far passes a test. */
typedef bool mp_text_test(const GString *text, uint64_t goal);
char *mp_tasks_read_start(pid_t pid, pid_t tid, const char *name, mp_text_test *is_enough, uint64_t goal);

/* Its `stat`, from the letter of its state on, or NULL. */
char *mp_tasks_read_state(pid_t pid, pid_t tid);

bool mp_tasks_has_ended(pid_t pid, pid_t tid);
bool mp_tasks_has_children(pid_t pid, pid_t tid);

/* Whether it is a thread of this process. */
bool mp_tasks_is_own(pid_t tid);

/* The number that follows `label` in the text of a file such as `status`. 0 if either is missing. */
uint64_t mp_tasks_number(const char *text, const char *label, guint base);

/* A thread's id in its own pid namespace. */
pid_t mp_tasks_own_tid(pid_t pid, pid_t tid);

/* A descriptor of ours for one of the process's open files, or -1. */
int mp_tasks_copy_descriptor(pid_t pid, int fd);

/* What /proc shows of a thread that is not running. */
struct mp_blocked_call {
    int64_t number; /* negative outside a system call */
    uint64_t arguments[6], sp, pc;
};

struct mp_blocked_call mp_tasks_read_call(pid_t pid, pid_t tid);

#endif
