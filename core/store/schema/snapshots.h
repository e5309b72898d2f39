/* The records that write the tables of snapshots.sql. */
#ifndef MP_SCHEMA_SNAPSHOTS_H
#define MP_SCHEMA_SNAPSHOTS_H

#include "core/store/schema/record.h"

#define MP_SNAPSHOT_FIELDS(X) \
    X(INTEGER, id) \
    X(TEXT, snapshot) \
    X(INTEGER, time_ns) \
    X(INTEGER, pid) \
    X(TEXT, cause) \
    X(INTEGER, pause_ns) \
    X(OPTIONAL, blocks) \
    X(OPTIONAL, bytes) \
    X(OPTIONAL, lost_bytes) \
    X(OPTIONAL, lost_blocks) \
    X(OPTIONAL, unknown_bytes) \
    X(TEXT, unknown_reason) \
    X(TEXT, skipped) \
    X(INTEGER, process_id) \
    X(INTEGER, last_allocation_id) \
    X(INTEGER, analysis_ns) \
    X(INTEGER, is_final)
MP_DEFINE_TABLE_RECORD(snapshot, "snapshots", MP_SNAPSHOT_FIELDS)

#define MP_FINAL_SNAPSHOT_FIELDS(X) X(INTEGER, id)
MP_DEFINE_STATEMENT(final_snapshot, "UPDATE snapshots SET is_final = 1 WHERE id = ?",
                    MP_FINAL_SNAPSHOT_FIELDS)

#define MP_SNAPSHOT_TOTAL_FIELDS(X) \
    X(INTEGER, snapshot_id) \
    X(ACCOUNT, account_id) X(TEXT, kind) X(INTEGER, group_id) X(INTEGER, bytes) X(INTEGER, blocks)
MP_DEFINE_TABLE_RECORD(snapshot_total, "snapshot_totals", MP_SNAPSHOT_TOTAL_FIELDS)

#endif
