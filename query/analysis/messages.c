#include "query/analysis/messages.h"

static void where_process_and_window(GString *sql, const mp_scope *scope)
{
    if (scope->process_ids)
        mp_sql_append(sql, " AND (pid IS NULL OR pid IN (SELECT pid FROM processes WHERE id IN (%s)))",
                      scope->process_ids);
    mp_where_window(sql, scope, "time_ns");
}

mp_statement *mp_messages_begin(const mp_scope *scope, GError **error)
{
    g_autoptr(GString) sql = g_string_new(
        "SELECT time_ns, kind, coalesce(nullif(text, ''), kind), pid, thread FROM messages WHERE 1");
    where_process_and_window(sql, scope);
    if (scope->thread_ids)
        mp_sql_append(sql,
                      " AND (kind <> 'message' OR thread IN (SELECT thread FROM threads WHERE id IN (%s)))",
                      scope->thread_ids);
    return mp_sql_prepare(scope->db, error, "%s", sql->str);
}

bool mp_messages_next(mp_statement *rows, struct mp_message_info *message, GError **error)
{
    if (!mp_sql_next(rows, error))
        return false;
    *message = (struct mp_message_info){.time_ns = sqlite3_column_int64(rows, 0),
                                        .kind = mp_sql_text(rows, 1),
                                        .text = mp_sql_text(rows, 2),
                                        .pid = sqlite3_column_int64(rows, 3),
                                        .thread = sqlite3_column_int64(rows, 4)};
    return true;
}

mp_statement *mp_plot_samples_begin(const mp_scope *scope, GError **error)
{
    g_autoptr(GString) sql = g_string_new("SELECT time_ns, pid, name, value FROM plots WHERE value NOT NULL");
    where_process_and_window(sql, scope);
    return mp_sql_prepare(scope->db, error, "%s", sql->str);
}

bool mp_plot_samples_next(mp_statement *rows, struct mp_plot_sample *sample, GError **error)
{
    if (!mp_sql_next(rows, error))
        return false;
    *sample = (struct mp_plot_sample){.time_ns = sqlite3_column_int64(rows, 0),
                                      .pid = sqlite3_column_int64(rows, 1),
                                      .name = mp_sql_text(rows, 2),
                                      .value = sqlite3_column_double(rows, 3)};
    return true;
}
