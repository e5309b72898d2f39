#include "query/analysis/mapping_list.h"

#include "query/analysis/block_choice.h"

void mp_where_mappings(GString *sql, const mp_scope *scope)
{
    g_autoptr(GError) error = NULL;
    struct mp_block_choice choice;
    mp_block_choice_init(&choice, scope, &error);
    if (choice.pools || choice.threads || choice.zone_nodes)
        g_string_append(sql, " AND 0");
    mp_block_choice_clear(&choice);
    mp_where_in(sql, "process_id", scope->process_ids);
    mp_where_callers(sql, scope);
}

GArray *mp_mapping_totals(const mp_scope *scope, GError **error)
{
    g_autoptr(GString) chosen = g_string_new(NULL);
    mp_where_mappings(chosen, scope);
    g_autoptr(mp_statement) row = mp_sql_prepare(
        scope->db, error,
        "SELECT (SELECT pid FROM processes WHERE id = process_id), stack_id, kind,"
        " coalesce(min(sum(peak_resident_bytes), max(max(peak_resident_bytes), "
        "sum(site_peak_resident_bytes))), -1),"
        " coalesce(sum(resident_bytes), -1), min(sum(peak_bytes), max(max(peak_bytes), "
        "sum(site_peak_bytes))),"
        " sum(live_bytes), sum(total_count) FROM mapping_totals WHERE 1%s GROUP BY process_id, stack_id, kind"
        " ORDER BY 4 DESC, 6 DESC",
        chosen->str);
    GArray *totals = g_array_new(FALSE, FALSE, sizeof(struct mp_mapping_total));
    while (mp_sql_next(row, error)) {
        struct mp_mapping_total total = {.pid = sqlite3_column_int64(row, 0),
                                         .stack_id = sqlite3_column_int64(row, 1),
                                         .kind = g_intern_string(mp_sql_text(row, 2)),
                                         .peak_resident_bytes = sqlite3_column_int64(row, 3),
                                         .resident_bytes = sqlite3_column_int64(row, 4),
                                         .peak_bytes = sqlite3_column_int64(row, 5),
                                         .live_bytes = sqlite3_column_int64(row, 6),
                                         .total_count = sqlite3_column_int64(row, 7)};
        g_array_append_val(totals, total);
    }
    return totals;
}

GArray *mp_mapping_changes(const mp_scope *scope, int64_t end_ns, GError **error)
{
    g_autoptr(GString) chosen = g_string_new(NULL);
    mp_where_mappings(chosen, scope);
    g_autoptr(mp_statement) row = mp_sql_prepare(
        scope->db, error,
        "WITH m AS (SELECT * FROM mapping_totals WHERE 1%s) SELECT * FROM ("
        " SELECT stack_id, kind, time_ns, callers_id,"
        "   h.live_bytes - lag(h.live_bytes, 1, 0) OVER w, h.resident_bytes - lag(h.resident_bytes, 1, 0) "
        "OVER w"
        "  FROM m JOIN mapping_history h ON mapping_id = m.id WINDOW w AS (PARTITION BY mapping_id ORDER BY "
        "time_ns)"
        " UNION ALL SELECT stack_id, kind, end_ns, callers_id, -h.live_bytes, -h.resident_bytes"
        "  FROM m JOIN processes p ON p.id = process_id JOIN mapping_history h ON mapping_id = m.id"
        "  AND time_ns = (SELECT max(time_ns) FROM mapping_history WHERE mapping_id = m.id)"
        ") WHERE time_ns < %lld ORDER BY stack_id, kind, time_ns",
        chosen->str, (long long)end_ns);
    GArray *changes = g_array_new(FALSE, FALSE, sizeof(struct mp_mapped_change));
    while (mp_sql_next(row, error)) {
        struct mp_mapped_change change = {.stack_id = sqlite3_column_int64(row, 0),
                                          .kind = g_intern_string(mp_sql_text(row, 1)),
                                          .time_ns = sqlite3_column_int64(row, 2),
                                          .callers_id = sqlite3_column_int64(row, 3),
                                          .bytes = sqlite3_column_int64(row, 4),
                                          .resident_bytes = sqlite3_column_int64(row, 5)};
        g_array_append_val(changes, change);
    }
    return changes;
}
