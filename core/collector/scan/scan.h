/* The leak scan, for a process that waits in exit. */
#ifndef MP_SCAN_SCAN_H
#define MP_SCAN_SCAN_H

#include "core/collector/scan/job.h"
#include "core/store/leak_kind.h"

struct mp_verdict {
    uint32_t kind : 3;   /* an enum mp_leak_kind */
    uint32_t group : 29; /* for suppressions: blocks that the same accounts hold share one; 0 for none */
};

/* What outlasts a scan. */
struct mp_scanner *mp_scanner_new(struct mp_store *store);

/*
 * Fills in a verdict for each of the job's blocks and then each of its tracked ones. Returns false if it has
 * none. `*failure` is NULL, or why some or all blocks are of unknown kind.
 */
bool mp_scanner_run(struct mp_scanner *scanner, const struct mp_scan_job *job, struct mp_verdict *verdicts,
                    const char **failure);

/* A verdict with a group stands. It does not when a child takes the block over and is scanned in its turn. */
void mp_scanner_count(struct mp_scanner *scanner, struct mp_verdict verdict, const struct mp_block *block);

/* Before each commit. */
void mp_scanner_write(struct mp_scanner *scanner);

#endif
