/* Chrome's trace event JSON, for Perfetto and chrome://tracing. */
#include <math.h>

#include "query/analysis/notices.h"
#include "query/export/export.h"
#include "query/export/trace_writer.h"
#include "query/text/error.h"
#include "query/text/terminal.h"

/* Tracks that are not the program's get ids above the largest that the kernel gives out. */
enum { MEMORY_PID = 1 << 22, FIRST_EXTRA_TID };

struct chrome {
    struct mp_trace trace;
    const mp_scope *scope;
    int64_t next_tid;
};

static int64_t integer(mp_statement *row, int column)
{
    return sqlite3_column_int64(row, column);
}

static char *quote_column(mp_statement *row, int column)
{
    return mp_trace_quote(mp_sql_text(row, column), -1);
}

static bool next_row(const struct chrome *chrome, mp_statement *rows, GError **error)
{
    return !ferror(chrome->trace.out) && mp_sql_next(rows, error);
}

static struct mp_track add_track(struct chrome *chrome, int64_t pid, const char *name)
{
    struct mp_track track = {pid, chrome->next_tid++};
    mp_trace_name(&chrome->trace, track, name);
    return track;
}

static void where_overlapping(GString *sql, const mp_scope *scope)
{
    if (mp_scope_has_window(scope))
        mp_sql_append(sql, " AND start_ns < %lld AND start_ns + duration_ns > %lld", (long long)scope->to_ns,
                      (long long)scope->from_ns);
}

static void where_pid(GString *sql, const mp_scope *scope)
{
    if (scope->process_ids)
        mp_sql_append(sql, " AND (pid IS NULL OR pid IN (SELECT pid FROM processes WHERE id IN (%s)))",
                      scope->process_ids);
}

static void write_names(struct chrome *chrome, GError **error)
{
    g_autoptr(GString) sql = g_string_new("SELECT pid, 0, command, max(id) FROM processes WHERE 1");
    mp_where_in(sql, "id", chrome->scope->process_ids);
    g_string_append(sql, " GROUP BY pid UNION ALL SELECT pid, thread, name, max(t.id) FROM threads t"
                         " JOIN processes p ON p.id = process_id WHERE name <> ''");
    mp_where_in(sql, "t.id", chrome->scope->thread_ids);
    g_autoptr(mp_statement) rows = mp_sql_prepare(chrome->scope->db, error, "%s GROUP BY 1, 2", sql->str);
    while (next_row(chrome, rows, error))
        mp_trace_name(&chrome->trace, (struct mp_track){integer(rows, 0), integer(rows, 1)},
                      mp_sql_text(rows, 2));
}

struct place {
    struct mp_track track;
    char *quoted_name;
};

static void free_place(void *place)
{
    g_free(((struct place *)place)->quoted_name);
    g_free(place);
}

/* The chosen places, by id. */
static GHashTable *read_places(const mp_scope *scope, GError **error)
{
    GHashTable *places = g_hash_table_new_full(NULL, NULL, NULL, free_place);
    g_autoptr(GString) sql =
        g_string_new("SELECT z.id, pid, thread, z.name FROM zone_places z JOIN threads t ON t.id = thread_id"
                     " JOIN processes p ON p.id = process_id WHERE 1");
    mp_where_in(sql, "z.id", scope->place_ids);
    mp_where_in(sql, "t.id", scope->thread_ids);
    g_autoptr(mp_statement) rows = mp_sql_prepare(scope->db, error, "%s", sql->str);
    while (mp_sql_next(rows, error)) {
        struct place place = {{integer(rows, 1), integer(rows, 2)}, quote_column(rows, 3)};
        g_hash_table_insert(places, GSIZE_TO_POINTER(integer(rows, 0)), g_memdup2(&place, sizeof place));
    }
    return places;
}

static char *quote_attached(struct mp_text text)
{
    return text.length > 0 ? mp_trace_quote(text.bytes, text.length) : NULL;
}

static void write_zone(struct mp_trace *trace, struct mp_scan *scan, uint32_t row, const struct place *place)
{
    g_autofree char *name = quote_attached(mp_scan_zone_name(scan, row));
    g_autofree char *text = quote_attached(mp_scan_zone_text(scan, row));
    uint64_t flags = mp_scan_column(scan, MP_ZONE_FLAGS)[row];
    uint64_t alloc_count = mp_scan_column(scan, MP_ZONE_ALLOC_COUNT)[row];
    mp_trace_begin_slice(trace, place->track, "zone", name ? name : place->quoted_name,
                         mp_scan_column(scan, MP_ZONE_START_NS)[row],
                         mp_scan_column(scan, MP_ZONE_DURATION_NS)[row],
                         flags & MP_ZONE_OPEN ? mp_scan_column(scan, MP_ZONE_DEPTH)[row] : 0);
    if (alloc_count > 0) {
        mp_trace_integer(trace, "alloc_count", alloc_count);
        mp_trace_integer(trace, "alloc_bytes", mp_scan_column(scan, MP_ZONE_ALLOC_BYTES)[row]);
    }
    if (text)
        mp_trace_json(trace, "text", text);
    if (flags & MP_ZONE_HAS_VALUE)
        mp_trace_integer(trace, "value", mp_scan_column(scan, MP_ZONE_VALUE)[row]);
    if (flags & MP_ZONE_OPEN)
        mp_trace_json(trace, "open", "true");
    mp_trace_end(trace);
}

static void write_zones(struct chrome *chrome, GError **error)
{
    const mp_scope *scope = chrome->scope;
    g_autoptr(GHashTable) places = read_places(scope, error);
    if (*error || g_hash_table_size(places) == 0)
        return;
    struct mp_filter filter = mp_filter_all();
    mp_filter_narrow(&filter, MP_ZONE_START_NS, 0, scope->to_ns - 1);
    mp_filter_narrow(&filter, MP_ZONE_END_NS, scope->from_ns + 1, MP_NEVER_NS);
    struct mp_scan *scan = mp_scan_zones(mp_capture_events(scope->capture), &filter);
    for (struct mp_selection found; !ferror(chrome->trace.out) && mp_scan_next(scan, &found);) {
        const uint64_t *place_ids = mp_scan_column(scan, MP_ZONE_PLACE_ID);
        for (uint32_t i = 0; i < found.count; i++) {
            const struct place *place =
                g_hash_table_lookup(places, GSIZE_TO_POINTER(place_ids[found.rows[i]]));
            if (place)
                write_zone(&chrome->trace, scan, found.rows[i], place);
        }
        mp_progress("Writing zones", -1);
    }
    mp_scan_finish(scan, error);
}

enum { MAX_LANES = 32, MAX_LANE_DEPTH = 64 };

/* Slices on one track must nest, but a GPU may overlap its work. So a context has as many as it needs. */
struct lane {
    struct mp_track track;
    int depth;
    int64_t open_ends_ns[MAX_LANE_DEPTH];
};

/* Slices come in order of start. */
static bool lane_takes(struct lane *lane, int64_t start_ns, int64_t end_ns)
{
    while (lane->depth > 0 && lane->open_ends_ns[lane->depth - 1] <= start_ns)
        lane->depth--;
    if (lane->depth > 0 && end_ns > lane->open_ends_ns[lane->depth - 1])
        return false;
    if (lane->depth < MAX_LANE_DEPTH)
        lane->open_ends_ns[lane->depth++] = end_ns;
    return true;
}

static void write_gpu_zones(struct chrome *chrome, GError **error)
{
    const mp_scope *scope = chrome->scope;
    g_autoptr(GString) sql = g_string_new(
        "SELECT context_id, pid, 'GPU: ' || coalesce(context, ''), name, start_ns, duration_ns,"
        " start_ns + duration_ns, submit_ns, thread, frame FROM gpu_zones"
        " JOIN (SELECT c.id AS context_id, pid FROM gpu_contexts c JOIN processes p ON p.id = process_id)"
        " USING (context_id) WHERE 1");
    mp_where_in(sql, "thread_id", scope->thread_ids);
    if (scope->place_ids)
        mp_sql_append(sql, " AND zone_id IN (SELECT id FROM zones WHERE place_id IN (%s))", scope->place_ids);
    where_overlapping(sql, scope);
    g_autoptr(mp_statement) rows = mp_sql_prepare(
        scope->db, error, "%s ORDER BY context_id, start_ns, duration_ns DESC, depth", sql->str);
    struct lane lanes[MAX_LANES];
    int lane_count = 0;
    for (int64_t context_id = 0; next_row(chrome, rows, error); context_id = integer(rows, 0)) {
        if (integer(rows, 0) != context_id)
            lane_count = 0;
        int lane = 0;
        for (;; lane++) {
            if (lane == lane_count)
                lanes[lane_count++] =
                    (struct lane){.track = add_track(chrome, integer(rows, 1), mp_sql_text(rows, 2))};
            if (lane_takes(&lanes[lane], integer(rows, 4), integer(rows, 6)) || lane == MAX_LANES - 1)
                break;
        }
        g_autofree char *name = quote_column(rows, 3);
        mp_trace_begin_slice(&chrome->trace, lanes[lane].track, "gpu", name, integer(rows, 4),
                             integer(rows, 5), lanes[lane].depth);
        mp_trace_integer(&chrome->trace, "submit_ns", integer(rows, 7));
        mp_trace_integer(&chrome->trace, "thread", integer(rows, 8));
        if (sqlite3_column_type(rows, 9) != SQLITE_NULL)
            mp_trace_integer(&chrome->trace, "frame", integer(rows, 9));
        mp_trace_end(&chrome->trace);
    }
}

static void write_frames(struct chrome *chrome, GError **error)
{
    g_autoptr(GString) sql = g_string_new(
        "SELECT process_id, (SELECT pid FROM processes WHERE id = process_id),"
        " 'Frames' || iif(frame_set = '', '', ': ' || frame_set), iif(frame_set = '', 'frame', frame_set),"
        " start_ns, duration_ns, frame, alloc_count, alloc_bytes FROM all_frames WHERE 1");
    mp_where_in(sql, "process_id", chrome->scope->process_ids);
    where_overlapping(sql, chrome->scope);
    g_autoptr(mp_statement) rows =
        mp_sql_prepare(chrome->scope->db, error, "%s ORDER BY frame_set, process_id, frame", sql->str);
    g_autoptr(GString) title = g_string_new(NULL);
    struct mp_track track = {0};
    for (int64_t process_id = 0; next_row(chrome, rows, error); process_id = integer(rows, 0)) {
        if (integer(rows, 0) != process_id || !g_str_equal(title->str, mp_sql_text(rows, 2)))
            track = add_track(chrome, integer(rows, 1), g_string_assign(title, mp_sql_text(rows, 2))->str);
        g_autofree char *name = quote_column(rows, 3);
        mp_trace_begin_slice(&chrome->trace, track, "frame", name, integer(rows, 4), integer(rows, 5), 1);
        for (int column = 6; column < sqlite3_column_count(rows); column++)
            mp_trace_integer(&chrome->trace, sqlite3_column_name(rows, column), integer(rows, column));
        mp_trace_end(&chrome->trace);
    }
}

static void write_pools(struct chrome *chrome, GError **error)
{
    g_autoptr(GString) sql =
        g_string_new("SELECT iif(pool_id = 0, '(whole heap)', pool), time_ns, i.live_bytes, i.peak_bytes"
                     " FROM pool_intervals i LEFT JOIN pool_totals p ON p.id = pool_id WHERE 1");
    mp_where_in(sql, "pool_id", chrome->scope->pool_ids);
    mp_where_window(sql, chrome->scope, "time_ns");
    g_autoptr(mp_statement) rows = mp_sql_prepare(chrome->scope->db, error, "%s", sql->str);
    mp_trace_name(&chrome->trace, (struct mp_track){MEMORY_PID, 0}, "Pools of all processes");
    while (next_row(chrome, rows, error)) {
        g_autofree char *name = quote_column(rows, 0);
        mp_trace_begin_counter(&chrome->trace, MEMORY_PID, name, integer(rows, 1));
        mp_trace_integer(&chrome->trace, "live_bytes", integer(rows, 2));
        mp_trace_integer(&chrome->trace, "peak_bytes", integer(rows, 3));
        mp_trace_end(&chrome->trace);
    }
}

static void write_plots(struct chrome *chrome, GError **error)
{
    g_autoptr(GString) sql = g_string_new("SELECT pid, name, time_ns, value FROM plots WHERE value NOT NULL");
    where_pid(sql, chrome->scope);
    mp_where_window(sql, chrome->scope, "time_ns");
    g_autoptr(mp_statement) rows = mp_sql_prepare(chrome->scope->db, error, "%s", sql->str);
    while (next_row(chrome, rows, error)) {
        double value = sqlite3_column_double(rows, 3);
        if (!isfinite(value))
            continue;
        char digits[G_ASCII_DTOSTR_BUF_SIZE];
        g_autofree char *name = quote_column(rows, 1);
        mp_trace_begin_counter(&chrome->trace, integer(rows, 0), name, integer(rows, 2));
        mp_trace_json(&chrome->trace, "value", g_ascii_dtostr(digits, sizeof digits, value));
        mp_trace_end(&chrome->trace);
    }
}

static void write_messages(struct chrome *chrome, GError **error)
{
    const mp_scope *scope = chrome->scope;
    g_autoptr(GString) sql = g_string_new("SELECT kind = 'message', pid, thread,"
                                          " coalesce(nullif(text, ''), kind), time_ns FROM messages WHERE 1");
    where_pid(sql, scope);
    if (scope->thread_ids)
        mp_sql_append(sql,
                      " AND (kind <> 'message' OR thread IN (SELECT thread FROM threads WHERE id IN (%s)))",
                      scope->thread_ids);
    mp_where_window(sql, scope, "time_ns");
    g_autoptr(mp_statement) rows = mp_sql_prepare(scope->db, error, "%s", sql->str);
    while (next_row(chrome, rows, error)) {
        bool from_program = integer(rows, 0);
        struct mp_track track = {MEMORY_PID, 0};
        if (from_program)
            track = (struct mp_track){integer(rows, 1), integer(rows, 2)};
        g_autofree char *text = quote_column(rows, 3);
        mp_trace_begin_instant(&chrome->trace, track, from_program ? "message" : "mark", text,
                               integer(rows, 4));
        mp_trace_end(&chrome->trace);
    }
}

void mp_export_chrome(const struct mp_export *export, GError **error)
{
    if (export->scope->stack_ids) {
        mp_fail(error, "a trace holds no call stacks, so --function does not apply");
        return;
    }
    struct chrome chrome = {.scope = export->scope, .next_tid = FIRST_EXTRA_TID};
    mp_trace_open(&chrome.trace, export->out);
    write_names(&chrome, error);
    write_frames(&chrome, error);
    write_zones(&chrome, error);
    write_gpu_zones(&chrome, error);
    write_pools(&chrome, error);
    write_plots(&chrome, error);
    write_messages(&chrome, error);
    g_autoptr(GPtrArray) notices = mp_capture_notices(export->scope->db, error);
    mp_trace_close(&chrome.trace, notices);
}
