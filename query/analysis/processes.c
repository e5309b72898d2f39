#include "query/analysis/processes.h"

#include "query/analysis/ids.h"
#include "query/analysis/scope.h"

static char *copy_column(mp_statement *row, int column)
{
    return g_strdup((const char *)sqlite3_column_text(row, column));
}

static void clear_process(void *element)
{
    struct mp_process_info *process = element;
    g_free(process->command);
    g_free(process->ending);
    g_free(process->leak_scan);
}

GArray *mp_processes_read(sqlite3 *db, const char *ids, GError **error)
{
    GArray *processes = g_array_new(FALSE, FALSE, sizeof(struct mp_process_info));
    g_array_set_clear_func(processes, clear_process);
    g_autoptr(GString) chosen = g_string_new(NULL);
    mp_where_in(chosen, "id", ids);
    g_autoptr(mp_statement) row = mp_sql_prepare(
        db, error,
        "SELECT id, pid, parent_pid, command, ending, leak_scan, allocator NOT NULL, coalesce(exit_code, -1),"
        " signal, start_ns, coalesce(end_ns, (SELECT duration_ns FROM capture_info)), peak_bytes, live_bytes,"
        " total_bytes, total_count, unfreed_bytes FROM processes WHERE 1%s ORDER BY id",
        chosen->str);
    while (mp_sql_next(row, error)) {
        struct mp_process_info process = {
            .id = sqlite3_column_int64(row, 0),
            .pid = sqlite3_column_int64(row, 1),
            .parent_pid = sqlite3_column_int64(row, 2),
            .command = g_strdup(mp_sql_text(row, 3)),
            .ending = copy_column(row, 4),
            .leak_scan = copy_column(row, 5),
            .is_recorded = sqlite3_column_int(row, 6),
            .exit_code = sqlite3_column_int(row, 7),
            .signal = sqlite3_column_int(row, 8),
            .start_ns = sqlite3_column_int64(row, 9),
            .end_ns = sqlite3_column_int64(row, 10),
            .peak_bytes = sqlite3_column_int64(row, 11),
            .live_bytes = sqlite3_column_int64(row, 12),
            .unfreed_bytes = sqlite3_column_int64(row, 15),
            .allocated = {sqlite3_column_int64(row, 13), sqlite3_column_int64(row, 14)},
        };
        g_array_append_val(processes, process);
    }
    return processes;
}

const struct mp_process_info *mp_process_with_id(const GArray *processes, int64_t id)
{
    return mp_row_with_id(processes, id);
}

const struct mp_process_info *mp_process_of_command(const GArray *processes)
{
    const struct mp_process_info *last = NULL;
    for (guint i = 0; i < processes->len; i++) {
        const struct mp_process_info *process = &g_array_index(processes, struct mp_process_info, i);
        if (!last || process->pid == last->pid)
            last = process;
    }
    return last;
}

int mp_command_signal(sqlite3 *db, GError **error)
{
    return (int)mp_sql_integer(db, error,
                               "SELECT signal FROM processes WHERE ending = 'signal'"
                               " AND pid = (SELECT pid FROM processes ORDER BY id LIMIT 1)");
}

int64_t mp_processes_count(sqlite3 *db, GError **error)
{
    return mp_sql_integer(db, error,
                          "SELECT total(ifnull(folded_count, 1)) FROM processes WHERE ending IS NOT 'exec'");
}

char *mp_process_describe_ending(const struct mp_process_info *process)
{
    if (!process->ending)
        return g_strdup("was still running");
    if (g_str_equal(process->ending, "signal"))
        return g_strdup_printf("was killed by signal %d", process->signal);
    if (!g_str_equal(process->ending, "exit"))
        return g_strdup("ended");
    return process->exit_code < 0 ? g_strdup("exited")
                                  : g_strdup_printf("exited with status %d", process->exit_code);
}

bool mp_scanned_at_stop(sqlite3 *db, const char *ids, GError **error)
{
    return mp_sql_integer(
        db, error, "SELECT 1 FROM snapshots WHERE cause = 'stop' AND skipped IS NULL AND process_id IN (%s)",
        ids ? ids : "process_id");
}

bool mp_unfreed_exceeds_live(sqlite3 *db, GError **error)
{
    return mp_sql_integer(db, error,
                          "SELECT EXISTS (SELECT 1 FROM pool_totals WHERE unfreed_count > live_count)");
}

static void clear_thread(void *element)
{
    g_free(((struct mp_thread_info *)element)->name);
}

GArray *mp_threads_read(sqlite3 *db, const char *ids, GError **error)
{
    GArray *threads = g_array_new(FALSE, FALSE, sizeof(struct mp_thread_info));
    g_array_set_clear_func(threads, clear_thread);
    g_autoptr(GString) chosen = g_string_new(NULL);
    mp_where_in(chosen, "t.id", ids);
    g_autoptr(mp_statement) row =
        mp_sql_prepare(db, error,
                       "SELECT t.id, process_id, pid, thread, name FROM threads t"
                       " LEFT JOIN processes p ON p.id = process_id WHERE 1%s ORDER BY t.id",
                       chosen->str);
    while (mp_sql_next(row, error)) {
        struct mp_thread_info thread = {
            .id = sqlite3_column_int64(row, 0),
            .process_id = sqlite3_column_int64(row, 1),
            .pid = sqlite3_column_int64(row, 2),
            .thread = sqlite3_column_int64(row, 3),
            .name = copy_column(row, 4),
        };
        g_array_append_val(threads, thread);
    }
    return threads;
}

const struct mp_thread_info *mp_thread_with_id(const GArray *threads, int64_t id)
{
    return mp_row_with_id(threads, id);
}

int64_t mp_threads_count(sqlite3 *db, GError **error)
{
    /* A thread that calls exec has a row in the next image too. */
    return mp_sql_integer(db, error,
                          "SELECT count(DISTINCT thread) + total(iif(ending IS 'exec', 0, t.folded_count))"
                          " FROM threads t LEFT JOIN processes p ON p.id = process_id");
}
