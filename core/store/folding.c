#include "core/store/folding.h"

#include "core/store/built_in.h"
#include "core/store/scan.h"

enum { SERIES_STEPS = 16, TAKEN_SNAPSHOTS = 16 };

uint64_t mp_foldable_bytes(struct mp_statements *statements)
{
    return mp_statements_run_sql(
        statements,
        "WITH ended AS (SELECT * FROM processes WHERE end_ns NOT NULL) SELECT"
        " (SELECT total(150 + length(command)) FROM ended)"
        " + 32 * (SELECT count(*) FROM threads WHERE end_ns NOT NULL OR process_id IN (SELECT id FROM ended))"
        " + 64 * (SELECT count(*) FROM rss_points WHERE process_id IN (SELECT id FROM ended))"
        " + 80 * (SELECT count(*) FROM mapping_totals WHERE process_id IN (SELECT id FROM ended))"
        " + 200 * (SELECT count(*) FROM zone_places WHERE is_final)"
        " + 100 * (SELECT count(*) FROM snapshots) + 64 * (SELECT count(*) FROM snapshot_totals)"
        " + 100 * (SELECT count(*) FROM holder_nodes)");
}

/* What ended before this time is named by no packed event, except in the chunks that are thinned. */
static int64_t find_horizon(struct mp_statements *statements)
{
    return mp_statements_run(
        statements,
        MP_BIND(statements,
                "SELECT min(time_ns) FROM (SELECT ifnull(dropped_before_ns, 0) AS time_ns FROM capture_info"
                " UNION ALL SELECT min(first_ns) FROM allocation_chunks WHERE NOT thinned"
                " UNION ALL SELECT min(first_ns) FROM change_chunks WHERE kind IN (?, ?)"
                " UNION ALL SELECT min(first_end_ns) FROM zone_chunks)",
                MP_CHANGE_FREE, MP_CHANGE_MOVE));
}

/* A step is a power of two, so that a later round keeps a part of what an earlier one kept. */
static void write_plan(struct mp_statements *statements, enum mp_fold_purpose purpose)
{
    int64_t horizon_ns = find_horizon(statements);
    int64_t step_ns = INT64_C(1) << (g_bit_storage(horizon_ns / SERIES_STEPS) - 1);
    bool has_series = purpose == MP_FOLD_FOR_AGE;
    mp_statements_script(statements, "CREATE TEMP TABLE fold_horizon (time_ns, step_ns, taken_count);"
                                     "CREATE TEMP TABLE heirs (id INTEGER PRIMARY KEY)");
    mp_statements_run(statements,
                      MP_BIND(statements, "INSERT INTO fold_horizon VALUES (?, ?, ?)", horizon_ns,
                              has_series ? step_ns : INT64_MAX, has_series ? TAKEN_SNAPSHOTS : 0));
}

/* Handovers are never rewritten, so the processes that they name stay as long as their blocks do. */
static void find_heirs(struct mp_statements *statements)
{
    if (!mp_statements_run(statements, MP_BIND(statements, "SELECT 1 FROM change_chunks WHERE kind = ?",
                                               MP_CHANGE_HANDOVER)))
        return;
    struct mp_events *events = mp_events_new(statements->db);
    struct mp_filter all = mp_filter_all();
    all.is_read_once = true;
    struct mp_scan *scan = mp_scan_allocations(events, &all);
    uint64_t previous_heir = 0;
    for (struct mp_selection found; mp_scan_next(scan, &found);) {
        const uint64_t *first = mp_scan_column(scan, MP_ALLOCATION_FIRST_PROCESS_ID);
        const uint64_t *last = mp_scan_column(scan, MP_ALLOCATION_LAST_PROCESS_ID);
        for (uint32_t row = 0; row < found.count; row++) {
            if (last[row] != first[row] && last[row] != previous_heir) {
                previous_heir = last[row];
                mp_statements_run(statements,
                                  MP_BIND(statements, "REPLACE INTO heirs VALUES (?)", last[row]));
            }
        }
    }
    mp_scan_finish(scan, mp_statements_error_slot(statements));
    mp_events_free(events);
}

/* A verdict has the time of its process's end. */
static void drop_verdicts_of_folded(struct mp_statements *statements)
{
    mp_statements_script(statements,
                         "CREATE TEMP TABLE ends (time_ns INTEGER PRIMARY KEY); REPLACE INTO ends"
                         " SELECT end_ns FROM processes WHERE folded_count IS NULL AND end_ns NOT NULL");
    mp_statements_run(statements,
                      MP_BIND(statements,
                              "DELETE FROM change_chunks WHERE kind = ? AND last_ns < ? AND NOT EXISTS"
                              " (SELECT 1 FROM ends WHERE time_ns BETWEEN first_ns AND last_ns)",
                              MP_CHANGE_VERDICT, find_horizon(statements)));
    mp_statements_script(statements, "DROP TABLE ends");
}

void mp_fold(struct mp_statements *statements, struct mp_thinning *thinning, enum mp_fold_purpose purpose)
{
    write_plan(statements, purpose);
    if (purpose == MP_FOLD_FOR_ROOM)
        find_heirs(statements);
    mp_statements_script(statements, mp_choose_folded_sql);
    g_autoptr(GHashTable) threads =
        mp_statements_read_map(statements, "SELECT * FROM thread_map WHERE id <> into_id");
    g_autoptr(GHashTable) accounts =
        mp_statements_read_map(statements, "SELECT * FROM account_map WHERE id <> into_id");
    g_autoptr(GHashTable) gone =
        purpose == MP_FOLD_FOR_AGE
            ? mp_statements_read_map(statements,
                                     "SELECT id, 1 FROM process_map"
                                     " UNION SELECT id, 1 FROM processes WHERE folded_count NOT NULL")
            : g_hash_table_new(NULL, NULL);
    mp_thinning_rewrite(thinning, threads, accounts, gone);
    mp_statements_script(statements, mp_fold_sql);
    if (g_hash_table_size(gone) > 0)
        drop_verdicts_of_folded(statements);
}
