/* How much more memory may be used beside a process before some limit is reached. */
#ifndef MP_COLLECTOR_HEADROOM_H
#define MP_COLLECTOR_HEADROOM_H

#include <glib.h>
#include <stdint.h>
#include <sys/types.h>

struct mp_headroom {
    uint64_t bytes;    /* UINT64_MAX if no limit is known */
    const char *limit; /* as the end of "... are left" */
};

/* The folders of the process's memory cgroups and of their ancestors, as far as they are mounted here. */
GStrv mp_headroom_find_cgroups(pid_t pid);

/* The least of the machine's available memory and of what those cgroups have left. */
struct mp_headroom mp_headroom_read(GStrv cgroups);

/* The address space that may still be promised, where the system never overcommits. */
struct mp_headroom mp_headroom_read_commit(void);

#endif
