/* The leak scan: which of a frozen process's blocks can still be reached. */
#ifndef MP_SCAN_SCAN_H
#define MP_SCAN_SCAN_H

#include "core/collector/scan/groups.h"
#include "core/collector/scan/job.h"

enum { MP_VERDICT_KIND_BITS = 3 };

struct mp_verdict {
    uint32_t kind : MP_VERDICT_KIND_BITS; /* an enum mp_leak_kind */
    uint32_t group : 29;                  /* see groups.h; 0 if only its own account can suppress it */
};

/*
 * Fills in a verdict for each of the job's blocks and then each of its tracked ones, and the edges, roots and
 * threads of its heap graph if it has one. Returns false if there are no verdicts. `*failure` is NULL, or why
 * some or all blocks are of unknown kind.
 */
bool mp_scan_run(const struct mp_scan_job *job, struct mp_groups *groups, struct mp_verdict *verdicts,
                 const char **failure);

/* The used pages of a process's shared memory, as a set of addresses. A copy's page tables lack them. */
GArray *mp_scan_find_shared_pages(pid_t pid);

#endif
