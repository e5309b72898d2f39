/* Why a process cannot be frozen, or not without harm. Each reason is a phrase that the caller frees, or
 * NULL. */
#ifndef MP_FREEZE_OBSTACLES_H
#define MP_FREEZE_OBSTACLES_H

#include "core/collector/freeze/uncopied.h"
#include "core/collector/system/headroom.h"

/* What must be left of a limit on memory at all times. */
enum { MP_RESERVE_BYTES = 8 << 20 };

char *mp_obstacle_to_read(pid_t tid);

/* `status` is the text of that file of one of the process's threads. `cause` is an errno of ptrace's. */
char *mp_obstacle_to_stop(const char *status, int cause);

char *mp_obstacle_to_scan(struct mp_headroom headroom, uint64_t scan_bytes);

/* Whether that thread may make system calls that the program never makes. */
bool mp_may_run_errand(const char *status, bool is_sandboxed);

char *mp_obstacle_to_copy(pid_t tid, const struct mp_uncopied *uncopied);

/* The most memory that a copy may come to need, and why there is no room for that. */
uint64_t mp_copy_cost_bytes(const char *status, bool is_dying);
char *mp_obstacle_in_memory(const char *status, struct mp_headroom headroom, uint64_t needed_bytes);

/* `cause` is the errno of the clone. */
char *mp_obstacle_of_clone(pid_t pid, int cause);

/* Whether the process is outside any container, where the system's own init reaps an orphan. */
bool mp_has_system_init(pid_t pid);

#endif
