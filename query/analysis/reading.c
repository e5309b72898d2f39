#include "query/analysis/reading.h"

#include "query/analysis/leaks.h"
#include "query/analysis/resident.h"
#include "query/analysis/site_names.h"
#include "query/analysis/stack_keys.h"

#define OTHER "(other)"

struct reader {
    const mp_scope *scope;
    const struct mp_reading_options *options;
    mp_site_names *names;
    mp_stack_keys *keys;
    GError **error;
};

json_t *mp_reading_text(const char *text)
{
    g_autofree char *escaped = g_utf8_validate(text, -1, NULL) ? NULL : mp_printable(text);
    return json_string(escaped ? escaped : text);
}

static int64_t number_of(const json_t *row, const char *column)
{
    return json_integer_value(json_object_get(row, column));
}

static json_t *read_row(mp_statement *statement)
{
    json_t *row = json_object();
    for (int i = 0; i < sqlite3_column_count(statement); i++) {
        int type = sqlite3_column_type(statement, i);
        json_object_set_new(row, sqlite3_column_name(statement, i),
                            type == SQLITE_NULL   ? json_null()
                            : type == SQLITE_TEXT ? mp_reading_text(mp_sql_text(statement, i))
                                                  : json_integer(sqlite3_column_int64(statement, i)));
    }
    return row;
}

/* Ids have no sum, and neither have peaks, which are reached at different times. */
static void add_to_other(json_t *other, json_t *row)
{
    const char *column;
    json_t *value;
    json_object_foreach(row, column, value)
    {
        json_t *sum = json_object_get(other, column);
        int64_t total = json_integer_value(sum);
        mp_add(&total, json_integer_value(value));
        if (json_is_string(value))
            json_object_set_new(other, column, json_string(OTHER));
        else if (g_str_has_suffix(column, "_id"))
            json_object_set_new(other, column, json_integer(0));
        else if (json_is_null(value) || json_is_null(sum) || g_str_equal(column, "peak_bytes"))
            json_object_set_new(other, column, json_null());
        else
            json_object_set_new(other, column, json_integer(total));
    }
}

/* Takes `row`. */
static void append_or_sum(json_t *rows, int64_t most_rows, json_t *row)
{
    if ((int64_t)json_array_size(rows) < most_rows) {
        json_array_append_new(rows, row);
        return;
    }
    if ((int64_t)json_array_size(rows) == most_rows)
        json_array_append_new(rows, json_object());
    add_to_other(json_array_get(rows, most_rows), row);
    json_decref(row);
}

static json_t *read_rows(const struct reader *reader, int64_t most_rows, const char *sql)
{
    json_t *rows = json_array();
    g_autoptr(mp_statement) statement = mp_sql_prepare(reader->scope->db, reader->error, "%s", sql);
    while (mp_sql_next(statement, reader->error))
        append_or_sum(rows, most_rows, read_row(statement));
    return rows;
}

/* Replaces each row's pool_id with the names of its site. */
static json_t *name_sites(const struct reader *reader, json_t *rows)
{
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_t *row = json_array_get(rows, i);
        int64_t pool_id = number_of(row, "pool_id"), stack_id = number_of(row, "stack_id");
        struct mp_site_name name = {.pool = OTHER, .function = OTHER};
        g_autofree char *key = pool_id ? mp_stack_fleet_key(reader->keys, stack_id, reader->error) : NULL;
        if (pool_id)
            name = mp_site_names_get(reader->names, pool_id, stack_id, reader->error);
        json_object_del(row, "pool_id");
        json_object_set_new(row, "pool", mp_reading_text(name.pool ? name.pool : ""));
        json_object_set_new(row, "function", mp_reading_text(name.function ? name.function : ""));
        json_object_set_new(row, "callstack", mp_reading_text(name.callstack ? name.callstack : ""));
        json_object_set_new(row, "stack_key", json_string(key ? key : ""));
    }
    return rows;
}

/* There can be a million sites, so SQL sums up the rest. */
static json_t *read_sites(const struct reader *reader)
{
    g_autofree char *sql = g_strdup_printf(
        "WITH every AS MATERIALIZED (SELECT pool_id, stack_id, sum(live_bytes) AS live_bytes,"
        "  sum(live_count) AS live_count, sum(total_bytes) AS total_bytes, sum(total_count) AS total_count,"
        "  ifnull(sum(growth_per_s_bytes), 0) AS growth_per_s_bytes"
        " FROM site_totals LEFT JOIN site_growth ON site_id = id WHERE total_count > 0 OR live_bytes > 0"
        " GROUP BY pool_id, stack_id),"
        " top AS MATERIALIZED (SELECT * FROM every ORDER BY live_bytes DESC, total_bytes DESC, stack_id, "
        "pool_id"
        "  LIMIT %" G_GINT64_FORMAT ")"
        "SELECT * FROM top UNION ALL SELECT * FROM (SELECT 0, 0, sum(live_bytes), sum(live_count),"
        " sum(total_bytes) AS rest, sum(total_count), sum(growth_per_s_bytes) FROM every"
        " LEFT JOIN (SELECT pool_id, stack_id, 1 AS is_top FROM top) USING (pool_id, stack_id)"
        " WHERE is_top IS NULL) WHERE rest NOT NULL",
        reader->options->most_rows);
    return name_sites(reader, read_rows(reader, INT64_MAX, sql));
}

static void append_sum_if_known(GString *sql, const char *column)
{
    g_string_append_printf(sql, ", iif(count(%s) = count(*), sum(%s), NULL) AS %s", column, column, column);
}

/* By executable, since a server may start a process for each request. */
static json_t *read_rss(const struct reader *reader)
{
    g_autoptr(GString) sql = g_string_new(
        "SELECT ifnull(executable, '') AS executable, count(*) AS processes, sum(rss_bytes) AS rss_bytes");
    for (int part = 0; part < MP_RESIDENT_PARTS; part++)
        append_sum_if_known(sql, mp_resident_part_names[part].column);
    append_sum_if_known(sql, "swap_bytes");
    g_string_append(sql, " FROM processes p CROSS JOIN rss_points r ON r.process_id = p.id"
                         " AND time_ns = (SELECT max(time_ns) FROM rss_points WHERE process_id = p.id)"
                         " WHERE is_live GROUP BY 1 ORDER BY 3 DESC, 1");
    return read_rows(reader, reader->options->most_pools, sql->str);
}

static json_t *read_leaks(const struct reader *reader, const mp_leaks *leaks)
{
    json_t *all = json_array();
    for (int kind = MP_LEAK_LOST; kind <= MP_LEAK_INDIRECT; kind++) {
        json_t *rows = json_array();
        for (guint i = 0; i < leaks->rows->len; i++) {
            const struct mp_leak *leak = &g_array_index(leaks->rows, struct mp_leak, i);
            if (leak->kind == kind && !leak->suppressed)
                append_or_sum(rows, reader->options->most_rows,
                              json_pack("{sI sI sI sI}", "pool_id", (json_int_t)leak->pool_id, "stack_id",
                                        (json_int_t)leak->stack_id, "bytes", (json_int_t)leak->bytes,
                                        "blocks", (json_int_t)leak->blocks));
        }
        for (size_t i = 0; i < json_array_size(rows); i++)
            json_object_set_new(json_array_get(rows, i), "kind", json_string(mp_leak_kind_name(kind)));
        json_array_extend(all, rows);
        json_decref(rows);
    }
    return name_sites(reader, all);
}

/* A holder retains what its descendants do, so the rest has no sum. */
static json_t *read_holders(const struct reader *reader)
{
    g_autoptr(mp_snapshot_choice) latest = mp_snapshots_latest(reader->scope, reader->error);
    g_autoptr(GString) ids = g_string_new("0");
    for (guint i = 0; i < latest->pairs->len; i++)
        g_string_append_printf(ids, ", %" G_GINT64_FORMAT, mp_snapshot_pair_at(latest, i)->now->id);
    g_autofree char *sql = g_strdup_printf(
        "SELECT ifnull(path, '') AS path, kind, ifnull(max(type), '') AS type, sum(blocks) AS blocks,"
        " sum(bytes) AS bytes, sum(retained_bytes) AS retained_bytes FROM holder_nodes WHERE snapshot_id IN"
        " (SELECT s.id FROM snapshots s JOIN processes p ON p.id = process_id WHERE is_live AND s.id IN (%s))"
        " GROUP BY 1, 2 ORDER BY 6 DESC, 1, 2 LIMIT %" G_GINT64_FORMAT,
        ids->str, reader->options->most_rows);
    return read_rows(reader, INT64_MAX, sql);
}

static void add_verdicts(const struct reader *reader, json_t *capture, const mp_leaks *leaks)
{
    g_autofree char *unscanned = mp_leaks_unknown_reason(reader->scope, reader->error);
    int64_t lost_bytes = mp_leaks_lost_bytes(leaks), unknown_bytes = mp_leaks_unjudged_bytes(leaks);
    /* 0 would claim that nothing was lost, which takes a scan that left no doubt. */
    bool has_scan = mp_sql_integer(reader->scope->db, reader->error,
                                   "SELECT EXISTS (SELECT 1 FROM processes WHERE leak_scan = 'done')"
                                   " OR EXISTS (SELECT 1 FROM snapshots WHERE skipped IS NULL)");
    bool is_known = lost_bytes > 0 || (has_scan && !unscanned);
    json_object_set_new(capture, "lost_bytes", is_known ? json_integer(lost_bytes) : json_null());
    json_object_set_new(capture, "unknown_bytes", json_integer(unknown_bytes));
}

/*
 * `time` tells the readings of a run apart. The last one's is rounded up, so that it differs from that of a
 * reading earlier in the same second. The build is that of the largest process, which is not the script that
 * started it.
 */
static json_t *read_capture(const struct reader *reader, const mp_leaks *leaks)
{
    json_t *rows = read_rows(
        reader, 1,
        "SELECT c.state, c.state = 'running' AS running, ifnull(program, '') AS program,"
        " printf('%.6f-%d', c.started_unix, (SELECT pid FROM processes WHERE id = 1)) AS run,"
        " ifnull(c.started_unix, 0) AS started,"
        " coalesce(updated_unix, c.started_unix, 0) + (c.state <> 'running') AS time,"
        " ifnull((SELECT build_id FROM modules m LEFT JOIN (SELECT executable, max(peak_bytes) AS peak_bytes"
        "   FROM processes GROUP BY 1) p ON p.executable = m.path"
        "  ORDER BY p.peak_bytes DESC, m.name GLOB '*.so*', m.id LIMIT 1), '') AS build_id,"
        " ifnull(c.command, '') AS command, c.lost_events, ifnull(c.sample_bytes, 0) AS sample_bytes,"
        " c.paused_ns, c.peak_bytes, heap.*,"
        " (SELECT count(*) FROM processes WHERE c.state = 'running' AND end_ns IS NULL) AS processes,"
        " (SELECT collector_bytes FROM processes p CROSS JOIN rss_points r ON r.process_id = p.id"
        "  WHERE c.state = 'running' AND end_ns IS NULL AND collector_bytes NOT NULL"
        "  ORDER BY time_ns DESC LIMIT 1) AS collector_bytes,"
        " (SELECT ifnull(sum(count), 0) FROM problem_counts) AS problems,"
        " (SELECT c.started_unix + max(time_ns) / 1e9 FROM snapshots WHERE skipped IS NULL) AS snapshot_time,"
        " ifnull((SELECT sum(growth_per_s_bytes) FROM site_growth JOIN site_totals ON id = site_id"
        "  WHERE NOT tracked AND trend <> 'recent'), 0) AS growth_per_s_bytes "
        "FROM capture c, capture_info, (SELECT ifnull(sum(live_bytes), 0) AS live_bytes,"
        " ifnull(sum(live_count), 0) AS live_count, ifnull(sum(total_bytes), 0) AS total_bytes,"
        " ifnull(sum(total_count), 0) AS total_count FROM site_totals WHERE NOT tracked) heap");
    json_t *capture = json_array_get(rows, 0);
    add_verdicts(reader, capture, leaks);
    json_object_set_new(capture, "capture", mp_reading_text(mp_capture_path(reader->scope->capture)));
    if (!reader->options->has_command)
        json_object_set_new(capture, "command", json_string(""));
    return rows;
}

json_t *mp_reading_take(const mp_scope *scope, const struct mp_reading_options *options, GError **error)
{
    g_autoptr(mp_leaks) leaks = mp_leaks_find(scope, error);
    if (!leaks)
        return NULL;
    g_autoptr(mp_site_names) names = mp_site_names_open(scope->db, error);
    g_autoptr(mp_stack_keys) keys = mp_stack_keys_of_one(scope->db, error);
    struct reader reader = {scope, options, names, keys, error};
    json_t *reading = json_object();
    json_object_set_new(reading, "pools",
                        read_rows(&reader, options->most_pools,
                                  "SELECT pool, live_bytes, live_count, peak_bytes, total_bytes, total_count"
                                  " FROM pools ORDER BY live_bytes DESC, total_bytes DESC, pool"));
    json_object_set_new(reading, "sites", read_sites(&reader));
    json_object_set_new(reading, "rss", read_rss(&reader));
    json_object_set_new(reading, "leaks", read_leaks(&reader, leaks));
    if (options->has_holders)
        json_object_set_new(reading, "holders", read_holders(&reader));
    json_object_set_new(reading, "captures", read_capture(&reader, leaks));
    if (*error)
        g_clear_pointer(&reading, json_decref);
    return reading;
}
