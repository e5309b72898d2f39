/* The leak scan, for a process that waits in exit. */
#ifndef MP_SCAN_SCAN_H
#define MP_SCAN_SCAN_H

#include "core/collector/scan/job.h"
#include "core/store/leak_kind.h"

enum { MP_VERDICT_KIND_BITS = 3 };

struct mp_verdict {
    uint32_t kind : MP_VERDICT_KIND_BITS; /* an enum mp_leak_kind */
    uint32_t group : 29;                  /* see groups.h; 0 if only its own account can suppress it */
};

/* What outlasts a scan. */
struct mp_scanner *mp_scanner_new(struct mp_store *store);

/*
 * Fills in a verdict for each of the job's blocks and then each of its tracked ones. Returns false if it has
 * none. `*failure` is NULL, or why some or all blocks are of unknown kind.
 */
bool mp_scanner_run(struct mp_scanner *scanner, const struct mp_scan_job *job, struct mp_verdict *verdicts,
                    const char **failure);

/* Counts a block whose verdict has a group, once that is final: a child may yet take the block over. */
void mp_scanner_count(struct mp_scanner *scanner, struct mp_verdict verdict, const struct mp_block *block);

/* Before each commit. */
void mp_scanner_write(struct mp_scanner *scanner);

#endif
