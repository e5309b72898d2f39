#include "query/analysis/intervals.h"

mp_statement *mp_pool_intervals_begin(const mp_scope *scope, GError **error)
{
    g_autoptr(GString) sql =
        g_string_new("SELECT pool_id, pool, time_ns, i.live_bytes, i.peak_bytes"
                     " FROM pool_intervals i LEFT JOIN pool_totals p ON p.id = pool_id WHERE 1");
    mp_where_in(sql, "pool_id", scope->pool_ids);
    mp_where_window(sql, scope, "time_ns");
    return mp_sql_prepare(scope->db, error, "%s ORDER BY pool_id, time_ns", sql->str);
}

bool mp_pool_intervals_next(mp_statement *rows, struct mp_pool_interval *interval, GError **error)
{
    if (!mp_sql_next(rows, error))
        return false;
    *interval = (struct mp_pool_interval){.pool_id = sqlite3_column_int64(rows, 0),
                                          .pool = mp_sql_text(rows, 1),
                                          .end_ns = sqlite3_column_int64(rows, 2),
                                          .live_bytes = sqlite3_column_int64(rows, 3),
                                          .peak_bytes = sqlite3_column_int64(rows, 4)};
    return true;
}
