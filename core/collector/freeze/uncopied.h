/* The memory that a copy of a process lacks, or goes on sharing with it. */
#ifndef MP_FREEZE_UNCOPIED_H
#define MP_FREEZE_UNCOPIED_H

#include "core/collector/memory/remote.h"

/* Both sets are of the mappings that can hold the program's pointers. */
struct mp_uncopied {
    GArray *missing; /* MADV_DONTFORK and MADV_WIPEONFORK */
    GArray *shared;
    uint64_t missing_bytes, shared_bytes; /* that are in use */
    bool has_fault_handler;               /* userfaultfd: a fork may wait for a thread that is stopped */
};

/* It takes a while, so call it before the stop. `ignored` is the set of the shim's own addresses. */
void mp_uncopied_find(struct mp_uncopied *uncopied, pid_t tid, const GArray *ignored);

/* Whether the missing memory is too much to read during a short pause. */
bool mp_uncopied_is_too_large(const struct mp_uncopied *uncopied);

/* Its words that may be pointers, from the stopped process. Shared memory is left out if there is much. */
GArray *mp_uncopied_read(const struct mp_uncopied *uncopied, pid_t pid);

void mp_uncopied_clear(struct mp_uncopied *uncopied);

#endif
