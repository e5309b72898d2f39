/* What a process's seccomp filters would do to the system calls that the shim makes. */
#ifndef MP_ATTACH_FILTERS_H
#define MP_ATTACH_FILTERS_H

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

/*
 * For a thread that we have stopped. Returns NULL, or why we must not attach, which the caller frees.
 * `is_sandboxed` is set if they would kill for a call that the shim can do without.
 */
char *mp_filters_obstacle(pid_t tid, bool *is_sandboxed);

#endif
