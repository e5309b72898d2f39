#include "core/store/expand.h"

#include "core/store/built_in.h"
#include "core/store/edge_table.h"
#include "core/store/format2.h"
#include "core/store/packed_reader.h"
#include "core/store/row_table.h"
#include "core/store/stored_graph.h"

static const struct mp_row_field allocation_fields[] = {
    {"id", MP_ALLOCATION_ID, MP_ROW_INTEGER, false},
    {"address", MP_ALLOCATION_ADDRESS, MP_ROW_INTEGER, false},
    {"size", MP_ALLOCATION_SIZE, MP_ROW_INTEGER, true},
    {"alloc_ns", MP_ALLOCATION_ALLOC_NS, MP_ROW_INTEGER, false},
    {"free_ns", MP_ALLOCATION_FREE_NS, MP_ROW_NULL_IF_NEVER, false},
    {"account_id", MP_ALLOCATION_ACCOUNT_ID, MP_ROW_INTEGER, true},
    {"thread_id", MP_ALLOCATION_THREAD_ID, MP_ROW_INTEGER, true},
    {"process_id", MP_ALLOCATION_PROCESS_ID, MP_ROW_INTEGER, true},
    {"zone_id", MP_ALLOCATION_ZONE_ID, MP_ROW_NULL_IF_ZERO, true},
    {"frame", MP_ALLOCATION_FRAME, MP_ROW_INTEGER, true},
    {"verdict", MP_ALLOCATION_VERDICT, MP_ROW_INTEGER, true},
    {"free_thread_id", MP_ALLOCATION_FREE_THREAD_ID, MP_ROW_INTEGER, true},
    {"free_zone_id", MP_ALLOCATION_FREE_ZONE_ID, MP_ROW_NULL_IF_ZERO, true},
    {"free_place_id", MP_ALLOCATION_FREE_ZONE_NODE_ID, MP_ROW_NULL_IF_ZERO, true},
    {"free_frame_plus_1", MP_ALLOCATION_FREE_FRAME_PLUS_1, MP_ROW_NULL_IF_ZERO, true},
    {"free_callers_id", MP_ALLOCATION_FREE_CALLERS_ID, MP_ROW_NULL_IF_ZERO, true},
};

static const struct mp_row_field zone_fields[] = {
    {"id", MP_ZONE_ID, MP_ROW_INTEGER, false},
    {"parent_id", MP_ZONE_PARENT_ID, MP_ROW_NULL_IF_ZERO, false},
    {"start_ns", MP_ZONE_START_NS, MP_ROW_INTEGER, false},
    {"duration_ns", MP_ZONE_DURATION_NS, MP_ROW_INTEGER, false},
    {"self_ns", MP_ZONE_SELF_NS, MP_ROW_INTEGER, false},
    {"frame", MP_ZONE_FRAME, MP_ROW_INTEGER, true},
    {"alloc_count", MP_ZONE_ALLOC_COUNT, MP_ROW_INTEGER, true},
    {"alloc_bytes", MP_ZONE_ALLOC_BYTES, MP_ROW_INTEGER, true},
    {"value", MP_ZONE_VALUE, MP_ROW_INTEGER, true},
    {"place_id", MP_ZONE_NODE_ID, MP_ROW_INTEGER, true},
    {"depth", MP_ZONE_DEPTH, MP_ROW_INTEGER, true},
    {"flags", MP_ZONE_FLAGS, MP_ROW_INTEGER, true},
    {"color", MP_ZONE_COLOR, MP_ROW_NULL_IF_ZERO, true},
    {"name", MP_ZONE_NAME_END, MP_ROW_ZONE_NAME, false},
    {"text", MP_ZONE_TEXT_END, MP_ROW_ZONE_TEXT, false},
    {"suspended_ns", MP_ZONE_SUSPENDED_NS, MP_ROW_INTEGER, true},
    {"fiber_id", MP_ZONE_FIBER_ID, MP_ROW_NULL_IF_ZERO, true},
    {"fiber", MP_ZONE_FIBER_NAME_END, MP_ROW_FIBER_NAME, false},
};

static const struct mp_row_table tables[] = {
    {"allocation", mp_scan_allocations, allocation_fields, G_N_ELEMENTS(allocation_fields),
     "SELECT sum(count) = max(last_id) FROM allocation_chunks"},
    {"zone", mp_scan_zones_and_suspensions, zone_fields, G_N_ELEMENTS(zone_fields), NULL},
};

bool mp_expand_count(sqlite3 *db, struct mp_expansion *counts, GError **error)
{
    struct mp_statements statements;
    mp_statements_init(&statements, db);
    counts->events =
        mp_statements_run_sql(&statements, "SELECT (SELECT total(count) FROM allocation_chunks) +"
                                           " (SELECT total(count) FROM zone_chunks)");
    counts->edges = 0;
    if (!mp_is_format_2(&statements))
        counts->edges = mp_statements_run(
            &statements, MP_BIND(&statements, "SELECT total(count) FROM graph_chunks WHERE field IN (?, ?)",
                                 MP_GRAPH_TARGET, MP_GRAPH_ROOT_TARGET));
    return mp_statements_end(&statements, error);
}

static void write_edges(struct mp_statements *statements)
{
    if (mp_is_format_2(statements) ||
        mp_statements_run_sql(statements, "SELECT 1 FROM sqlite_schema WHERE name = 'edge_rows'"))
        return;
    mp_edge_table_register(statements, "memprof_edges", NULL);
    mp_statements_script(statements, mp_expand_edges_sql);
    sqlite3_create_module(statements->db, "memprof_edges", NULL, NULL);
}

void mp_expand_packed_table(struct mp_statements *statements, enum mp_packed_source source)
{
    int64_t first_key = mp_packed_key(source, 0), end_key = mp_packed_key(source + 1, 0);
    if (!mp_statements_run(
            statements,
            MP_BIND(statements, "SELECT 1 FROM packed_rows WHERE id >= ? AND id < ?", first_key, end_key)))
        return;
    const struct mp_packed_table *table = &mp_packed_tables[source];
    g_autoptr(GString) columns = g_string_new("id");
    for (int i = 1; i < table->layout.column_count; i++)
        g_string_append_printf(columns, ", %s", table->fields[i].name);
    g_autofree char *copy = g_strdup_printf("INSERT OR IGNORE INTO %s (%s) SELECT * FROM packed_%s",
                                            table->plain_name, columns->str, table->name);
    mp_packed_tables_register(statements);
    mp_statements_script(statements, copy);
    mp_statements_run(statements, MP_BIND(statements, "DELETE FROM packed_rows WHERE id >= ? AND id < ?",
                                          first_key, end_key));
}

static void write_rows_and_views(struct mp_statements *statements)
{
    bool is_format_2 = mp_is_format_2(statements);
    mp_statements_script(statements, is_format_2 ? mp_before_expanding_format2_sql : mp_before_expanding_sql);
    for (int source = 0; !is_format_2 && source < MP_PACKED_SOURCES; source++)
        mp_expand_packed_table(statements, source);
    struct mp_events *events = mp_events_new(statements->db);
    for (size_t i = 0; i < G_N_ELEMENTS(tables) && !statements->error; i++)
        mp_row_table_write(statements, events, &tables[i]);
    mp_events_free(events);
    mp_statements_script(statements, mp_expanded_views_sql);
}

bool mp_expand(sqlite3 *db, bool with_edges, GError **error)
{
    struct mp_statements statements;
    mp_statements_init(&statements, db);
    if (sqlite3_get_autocommit(db))
        mp_statements_script(&statements, "BEGIN IMMEDIATE");
    if (!mp_statements_run_sql(&statements, "SELECT count(*) = 2 FROM sqlite_schema"
                                            " WHERE name IN ('allocations', 'allocation_rows')"))
        write_rows_and_views(&statements);
    if (with_edges)
        write_edges(&statements);
    mp_statements_script(&statements, "COMMIT");
    if (statements.error)
        sqlite3_exec(db, "ROLLBACK", NULL, NULL, NULL);
    return mp_statements_end(&statements, error);
}
