/* A snapshot's blocks, summed by account, kind and group. */
#ifndef MP_LEDGER_SNAPSHOT_TOTALS_H
#define MP_LEDGER_SNAPSHOT_TOTALS_H

#include "core/collector/scan/scan.h"
#include "core/store/schema/snapshots.h"

/* `sample_bytes` is that of --sample, or 0. */
struct mp_snapshot_totals *mp_snapshot_totals_count(const struct mp_scan_job *job,
                                                    const struct mp_verdict *verdicts, uint64_t sample_bytes);
void mp_snapshot_totals_free(struct mp_snapshot_totals *totals);

/* Also fills in the figures of the snapshot's row. `group_ids` is from mp_groups_import. */
void mp_snapshot_totals_write(struct mp_snapshot_totals *totals, struct mp_store *store,
                              struct mp_groups *groups, const GArray *group_ids,
                              struct mp_snapshot_record *row);

#endif
