/* Makes the memory that the collector hands out. No file system has a name for it. */
#ifndef MP_SESSION_SHARED_MEMORY_H
#define MP_SESSION_SHARED_MEMORY_H

#include "core/collector/intake/arenas.h"
#include "wire/control.h"

/* The control block of a new, running session, which lasts as long as the calling thread. NULL on failure. */
struct mp_control *mp_shared_control_new(int *fd, GError **error);

/* An arena for the process `pid`. The caller closes `fd`. NULL on failure. */
struct mp_known_arena *mp_shared_arena_new(pid_t pid, int *fd, GError **error);

#endif
