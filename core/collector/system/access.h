/* The right to read another process's memory. */
#ifndef MP_SYSTEM_ACCESS_H
#define MP_SYSTEM_ACCESS_H

#include <stdbool.h>
#include <sys/types.h>

/*
 * Root without CAP_SYS_PTRACE, as in a container, may read only processes of its own user and group. So until
 * mp_access_end the calling thread, and any that it starts, has those of `pid`, if that helps. Create no file
 * meanwhile. Calls do not nest.
 */
void mp_access_begin(pid_t pid);
void mp_access_end(void);

/* Whether it has gone, or has been sent SIGKILL. */
bool mp_access_is_dying(pid_t pid);

/* NULL if /proc shows our processes under the ids that we know. */
const char *mp_access_why_no_proc(void);

/* Why its memory or its entries in /proc could not be read, as a phrase that is never freed. */
const char *mp_access_explain(pid_t pid);

#endif
