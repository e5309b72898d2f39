/* Turns a frozen process into a snapshot: its verdicts, its holders and their rows. Recording goes on
 * meanwhile. */
#ifndef MP_LEDGER_SNAPSHOT_H
#define MP_LEDGER_SNAPSHOT_H

#include "core/collector/ledger/leak_scan.h"

struct mp_snapshot_order {
    const char *name, *cause;
    const _Atomic uint64_t *pause_ns; /* is read after the release, just before `done`; may be NULL */

    /* The process is about to die, so these verdicts are as good as those of a scan at exit. */
    bool is_final;

    /*
     * May be NULL. Runs on the main thread once the rows are queued, perhaps while the recording finishes.
     * `failure` is NULL, or why the snapshot was skipped after all.
     */
    void (*done)(void *context, const char *failure);
    void *context;
};

/* From an ordered call at the moment of the freeze. It copies the order and `frozen`, and never waits. */
void mp_snapshot_take(struct mp_scans *scans, struct mp_process *process,
                      const struct mp_snapshot_order *order, const struct mp_frozen_process *frozen,
                      uint64_t time_ns);

/* Writes the row of one that could not be taken. It does not call `done`. */
void mp_snapshot_skip(struct mp_scans *scans, struct mp_process *process,
                      const struct mp_snapshot_order *order, const char *reason, uint64_t time_ns);

#endif
