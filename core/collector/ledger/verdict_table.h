/* Verdicts that outlast their scan. Only unreachable blocks take room. */
#ifndef MP_LEDGER_VERDICT_TABLE_H
#define MP_LEDGER_VERDICT_TABLE_H

#include "core/collector/scan/scan.h"

struct mp_verdict_table {
    uint64_t last_id; /* of the blocks that were added */
    GArray *unreachable;
    bool is_sorted;
};

struct mp_verdict_table *mp_verdict_table_new(void);
void mp_verdict_table_free(void *table);

/* Adding blocks in order of address spares a sort. */
void mp_verdict_table_add(struct mp_verdict_table *table, const struct mp_slot *slot,
                          struct mp_verdict verdict);

/* A block that was not added counts as reachable. */
struct mp_verdict mp_verdict_table_get(struct mp_verdict_table *table, const struct mp_slot *slot);

/* A process's latest snapshot that has verdicts. It is a g_rc_box, shared with the snapshots under way. */
struct mp_last_snapshot {
    unsigned under_way;
    int64_t id; /* 0 if there is none yet */
    struct mp_verdict_table *verdicts;
    GArray *group_ids;     /* from mp_groups_import */
    bool has_taken_over;   /* its parent's blocks, by then */
    const char *leak_scan; /* NULL unless it was taken as the process died */
};

void mp_last_snapshot_release(struct mp_last_snapshot *last);

#endif
