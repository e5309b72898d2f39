#include "query/analysis/zone_calls.h"

#include "query/analysis/spans.h"

mp_statement *mp_zone_call_select(sqlite3 *db, enum mp_zone_device device, int64_t id, GError **error)
{
    if (device == MP_ZONE_ON_CPU)
        return mp_sql_prepare(
            db, error,
            "SELECT id, parent_id, name, start_ns, end_ns - start_ns AS duration_ns, self_ns, frame, thread,"
            " thread_name, thread_id, place_id, depth, open, text, value, process_id, suspended_ns, fiber,"
            " fiber_id, cut FROM zones WHERE id = %lld",
            (long long)id);
    return mp_sql_prepare(
        db, error,
        "SELECT g.*, t.name AS thread_name, max(0, duration_ns - (SELECT total(c.duration_ns)"
        "  FROM gpu_zone_times c WHERE c.parent_id = g.id"
        "  AND c.start_ns BETWEEN g.start_ns AND g.start_ns + g.duration_ns)) AS self_ns"
        " FROM gpu_zones g LEFT JOIN threads t ON t.id = g.thread_id WHERE g.id = %lld",
        (long long)id);
}

mp_statement *mp_zone_children_select(sqlite3 *db, enum mp_zone_device device, int64_t id, int64_t start_ns,
                                      int64_t duration_ns, GError **error)
{
    static const char *const calls[] = {
        [MP_ZONE_ON_CPU] =
            "SELECT id, parent_id, name, place_id, start_ns, end_ns - start_ns AS duration_ns FROM zones",
        [MP_ZONE_ON_GPU] = "SELECT *, NULL AS place_id FROM gpu_zones"};
    return mp_sql_prepare(db, error,
                          "SELECT id, name, place_id, max(duration_ns) AS longest_ns, count(*) AS calls,"
                          " sum(duration_ns) AS duration_ns FROM (%s)"
                          " WHERE parent_id = %lld AND start_ns BETWEEN %lld AND %lld + %lld"
                          " GROUP BY name, place_id ORDER BY 6 DESC",
                          calls[device], (long long)id, (long long)start_ns, (long long)start_ns,
                          (long long)duration_ns);
}

struct mp_amount mp_zone_call_allocated(struct mp_scan *scan, uint32_t row, const mp_tracked_blocks *left_out)
{
    struct mp_amount stored = {(int64_t)mp_scan_column(scan, MP_ZONE_ALLOC_BYTES)[row],
                               (int64_t)mp_scan_column(scan, MP_ZONE_ALLOC_COUNT)[row]};
    return left_out ? mp_zone_call_without(left_out, stored, (int64_t)mp_scan_column(scan, MP_ZONE_ID)[row])
                    : stored;
}

mp_statement *mp_gpu_calls_begin(const mp_scope *scope, GError **error)
{
    g_autoptr(GString) sql = g_string_new(
        "SELECT context_id, pid, thread, context, name, start_ns, duration_ns, submit_ns, coalesce(frame, -1)"
        " FROM gpu_zones"
        " JOIN (SELECT c.id AS context_id, pid FROM gpu_contexts c JOIN processes p ON p.id = process_id)"
        " USING (context_id) WHERE 1");
    mp_where_in(sql, "thread_id", scope->thread_ids);
    if (scope->zone_node_ids)
        mp_sql_append(sql, " AND zone_id IN (SELECT id FROM zones WHERE place_id IN (%s))",
                      scope->zone_node_ids);
    mp_where_overlapping(sql, scope->from_ns, scope->to_ns);
    return mp_sql_prepare(scope->db, error, "%s ORDER BY context_id, start_ns, duration_ns DESC, depth",
                          sql->str);
}

bool mp_gpu_calls_next(mp_statement *rows, struct mp_gpu_call *call, GError **error)
{
    if (!mp_sql_next(rows, error))
        return false;
    *call = (struct mp_gpu_call){.context_id = sqlite3_column_int64(rows, 0),
                                 .pid = sqlite3_column_int64(rows, 1),
                                 .thread = sqlite3_column_int64(rows, 2),
                                 .context = mp_sql_text(rows, 3),
                                 .name = mp_sql_text(rows, 4),
                                 .start_ns = sqlite3_column_int64(rows, 5),
                                 .duration_ns = sqlite3_column_int64(rows, 6),
                                 .submit_ns = sqlite3_column_int64(rows, 7),
                                 .frame = sqlite3_column_int64(rows, 8)};
    return true;
}
