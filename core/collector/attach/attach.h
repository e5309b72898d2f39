/*
 * Getting the shim into a running process, and its hooks out again. See wire/attach.h. Each function pauses
 * the process a few times, and returns NULL or the reason for a failure, which the caller frees.
 */
#ifndef MP_ATTACH_ATTACH_H
#define MP_ATTACH_ATTACH_H

#include <glib.h>
#include <sys/types.h>

/* Keeps other collectors away from it until `lock` is closed. That may be -1, also without a failure. */
char *mp_attach_lock(pid_t pid, int *lock);

/* Makes every check, and then loads the shim and plans its detours. The program runs as before. */
char *mp_attach_prepare(pid_t pid, const GPtrArray *named_functions);

/* Starts the recording. `adopt` is given the connection on which the shim greets the collector. */
char *mp_attach_begin(pid_t pid, void (*adopt)(void *data, int connection), void *data);

/* Undoes both, also for a child that was forked meanwhile. Only the shim's own code stays mapped. */
char *mp_detach(pid_t pid);

#endif
