#include "query/tables/event_tables.h"

#include <inttypes.h>
#include <string.h>

#include "core/store/format.h"
#include "core/store/format2.h"
#include "core/store/packed_reader.h"
#include "query/tables/plan.h"
#include "query/tables/rounding_views.h"
#include "query/tables/row.h"

struct definition {
    const char *name;
    const struct mp_event_kind *kind;
    enum { ALL, NEVER_FREED, LIVE_AT } subset;
    double typical_rows;
};

static const struct definition definitions[] = {
    {"allocations", &mp_allocation_kind, ALL, 1e7},
    {"live_allocations", &mp_allocation_kind, NEVER_FREED, 1e6},
    {"live_at", &mp_allocation_kind, LIVE_AT, 1e6},
    {"zones", &mp_zone_kind, ALL, 1e6},
};

/*
 * What the tables of one connection share. Its statements exist only while a table is connected, because
 * sqlite3_close disconnects the tables, then refuses to go on if any statement is left.
 */
struct connection {
    struct mp_events *events;
    mp_notice_function *notify; /* NULL if `events` is the caller's */
    uint64_t noticed_ns;
    int connected_tables;
    unsigned names_version;
    struct mp_cell_cache *names;
};

struct table {
    sqlite3_vtab base;
    const struct definition *definition;
    struct connection *connection;
};

struct cursor {
    sqlite3_vtab_cursor base;
    struct mp_event_row row;
    const uint32_t *next_row, *end_row;
    bool ended;
    sqlite3_value *time; /* live_at's argument. After an OR, SQLite compares it with the hidden column. */
};

char *mp_dropped_notice(uint64_t dropped_before_ns)
{
    return g_strdup_printf("--keep or --max-size dropped the single events that ended before %" PRIu64
                           " ns (capture.dropped_before_ns), so this answer may lack some",
                           dropped_before_ns);
}

static int declare(sqlite3 *db, const struct definition *definition)
{
    g_autoptr(GString) sql = g_string_new("CREATE TABLE x(");
    for (int i = 0; i < definition->kind->column_count; i++)
        g_string_append_printf(sql, "%s%s %s", i ? ", " : "", definition->kind->columns[i].name,
                               definition->kind->columns[i].type);
    g_string_append(sql, definition->subset == LIVE_AT ? ", time_ns INTEGER HIDDEN)" : ")");
    return sqlite3_declare_vtab(db, sql->str);
}

static int connect_table(sqlite3 *db, void *data, int argument_count G_GNUC_UNUSED,
                         const char *const *arguments, sqlite3_vtab **result, char **message G_GNUC_UNUSED)
{
    /* A forged capture must not put events in the place of one of the tables that they are read from. */
    if (g_ascii_strcasecmp(arguments[0], arguments[2]) != 0)
        return SQLITE_ERROR;
    const struct definition *definition = definitions;
    while (g_ascii_strcasecmp(definition->name, arguments[0]) != 0)
        definition++;
    int status = declare(db, definition);
    if (status != SQLITE_OK)
        return status;
    sqlite3_vtab_config(db, SQLITE_VTAB_INNOCUOUS);

    struct connection *connection = data;
    if (connection->connected_tables++ == 0) {
        connection->names = g_new(struct mp_cell_cache, 1);
        mp_cell_cache_init(connection->names, db);
        if (connection->notify)
            connection->events = mp_events_new(db);
    }
    struct table *table = g_new(struct table, 1);
    *table = (struct table){.definition = definition, .connection = g_rc_box_acquire(connection)};
    *result = &table->base;
    return SQLITE_OK;
}

static int disconnect_table(sqlite3_vtab *base)
{
    struct connection *connection = ((struct table *)base)->connection;
    if (--connection->connected_tables == 0) {
        mp_cell_cache_clear(connection->names);
        g_free(connection->names);
        if (connection->notify)
            mp_events_free(connection->events);
    }
    g_rc_box_release(connection);
    g_free(base);
    return SQLITE_OK;
}

static int fail(sqlite3_vtab *table, int status, const char *message)
{
    sqlite3_free(table->zErrMsg);
    table->zErrMsg = sqlite3_mprintf("%s", message);
    return status;
}

/* Makes live_at's time the first argument. */
static int claim_time(struct table *table, sqlite3_index_info *info)
{
    bool given = false;
    for (int i = 0; i < info->nConstraint; i++) {
        const struct sqlite3_index_constraint *constraint = &info->aConstraint[i];
        if (constraint->iColumn != table->definition->kind->column_count ||
            constraint->op != SQLITE_INDEX_CONSTRAINT_EQ)
            continue;
        given = true;
        if (constraint->usable) {
            info->aConstraintUsage[i] = (struct sqlite3_index_constraint_usage){.argvIndex = 1, .omit = true};
            return SQLITE_OK;
        }
    }
    /* SQLite also tries each side of an OR alone, so a missing time is reported only if the plan is run. */
    info->estimatedCost = 1e99;
    return given ? SQLITE_CONSTRAINT : SQLITE_NOTFOUND;
}

static int choose_plan(sqlite3_vtab *base, sqlite3_index_info *info)
{
    struct table *table = (struct table *)base;
    bool has_time = table->definition->subset == LIVE_AT;
    if (has_time) {
        int status = claim_time(table, info);
        if (status != SQLITE_OK)
            return status == SQLITE_NOTFOUND ? SQLITE_OK : status;
    }
    mp_plan_choose(table->definition->kind, info, has_time, table->definition->typical_rows);
    return SQLITE_OK;
}

static int open_cursor(sqlite3_vtab *base, sqlite3_vtab_cursor **result)
{
    struct table *table = (struct table *)base;
    struct cursor *cursor = g_new(struct cursor, 1);
    *cursor = (struct cursor){.row = {.kind = table->definition->kind, .names = table->connection->names}};
    *result = &cursor->base;
    return SQLITE_OK;
}

static int close_cursor(sqlite3_vtab_cursor *base)
{
    struct cursor *cursor = (struct cursor *)base;
    if (cursor->row.scan)
        mp_scan_finish(cursor->row.scan, NULL);
    sqlite3_value_free(cursor->time);
    g_free(cursor);
    return SQLITE_OK;
}

static int check(struct cursor *cursor)
{
    cursor->row.has_read = false;
    g_autoptr(GError) names_error = NULL;
    if (!mp_statements_check(&cursor->row.names->statements, &names_error))
        mp_cell_cache_forget(cursor->row.names);
    const GError *error = names_error ? names_error : mp_scan_error(cursor->row.scan);
    return error ? fail(cursor->base.pVtab, error->code, error->message) : SQLITE_OK;
}

static int next_chunk(struct cursor *cursor)
{
    struct mp_selection found;
    cursor->ended = !mp_scan_next(cursor->row.scan, &found);
    if (!cursor->ended) {
        memset(cursor->row.sources, 0, sizeof cursor->row.sources);
        cursor->row.index = found.rows[0];
        cursor->next_row = found.rows + 1;
        cursor->end_row = found.rows + found.count;
    }
    return check(cursor);
}

static int next_row(sqlite3_vtab_cursor *base)
{
    struct cursor *cursor = (struct cursor *)base;
    if (cursor->next_row == cursor->end_row)
        return next_chunk(cursor);
    cursor->row.index = *cursor->next_row++;
    return SQLITE_OK;
}

static bool filter_by_time(struct cursor *cursor, sqlite3_value *time, struct mp_filter *filter)
{
    int64_t time_ns, above;
    bool is_number = mp_plan_integers(time, &time_ns, &above);
    sqlite3_value_free(cursor->time);
    cursor->time = sqlite3_value_dup(time);
    /* Nothing is live at time 0. */
    mp_filter_live_at(filter, is_number ? MAX(time_ns, 0) : 0);
    return is_number || sqlite3_value_type(time) == SQLITE_NULL;
}

static void report_dropped(struct connection *connection)
{
    uint64_t before_ns;
    if (connection->notify && mp_events_take_dropped(connection->events, &before_ns) &&
        before_ns != connection->noticed_ns) {
        g_autofree char *notice = mp_dropped_notice(before_ns);
        connection->notify(notice);
        connection->noticed_ns = before_ns;
    }
}

static int start_scan(sqlite3_vtab_cursor *base, int plan_number G_GNUC_UNUSED, const char *plan,
                      int argument_count, sqlite3_value **arguments)
{
    struct cursor *cursor = (struct cursor *)base;
    struct table *table = (struct table *)base->pVtab;
    struct connection *connection = table->connection;
    struct mp_filter filter = mp_filter_all();
    if (table->definition->subset == NEVER_FREED)
        mp_filter_narrow(&filter, MP_ALLOCATION_FREE_NS, MP_NEVER_NS, MP_NEVER_NS);
    if (table->definition->subset == LIVE_AT &&
        (argument_count == 0 || !filter_by_time(cursor, *arguments++, &filter)))
        return fail(&table->base, SQLITE_ERROR, "live_at needs a time in nanoseconds, as in live_at(2e9)");
    mp_plan_apply(cursor->row.kind, plan, arguments, &filter);

    /* The new scan starts first, so that a join's inner loop keeps one snapshot. */
    struct mp_scan *previous = cursor->row.scan;
    cursor->row.scan = cursor->row.kind->scan(connection->events, &filter);
    if (previous)
        mp_scan_finish(previous, NULL);
    if (connection->names_version != mp_events_version(connection->events)) {
        connection->names_version = mp_events_version(connection->events);
        mp_cell_cache_forget(connection->names);
    }
    report_dropped(connection);
    return next_chunk(cursor);
}

static int has_ended(sqlite3_vtab_cursor *base)
{
    return ((struct cursor *)base)->ended;
}

static int give_column(sqlite3_vtab_cursor *base, sqlite3_context *context, int index)
{
    struct cursor *cursor = (struct cursor *)base;
    struct mp_event_row *row = &cursor->row;
    if (index == row->kind->column_count) {
        if (cursor->time)
            sqlite3_result_value(context, cursor->time);
        return SQLITE_OK;
    }
    const struct mp_event_column *column = &row->kind->columns[index];
    if (column->form == MP_VALUE_PLAIN)
        sqlite3_result_int64(context, mp_event_row_source(row, column->source));
    else
        mp_event_row_result(row, column, context);
    return row->has_read || row->names->statements.error ? check(cursor) : SQLITE_OK;
}

static int give_rowid(sqlite3_vtab_cursor *base, sqlite3_int64 *rowid)
{
    struct cursor *cursor = (struct cursor *)base;
    *rowid = mp_event_row_source(&cursor->row, cursor->row.kind->columns[0].source);
    return check(cursor);
}

/* With the same xCreate and xConnect, a table also exists without being created, under the module's name. */
static const sqlite3_module module = {
    .xCreate = connect_table,
    .xDestroy = disconnect_table,
    .xConnect = connect_table,
    .xDisconnect = disconnect_table,
    .xBestIndex = choose_plan,
    .xOpen = open_cursor,
    .xClose = close_cursor,
    .xFilter = start_scan,
    .xNext = next_row,
    .xEof = has_ended,
    .xColumn = give_column,
    .xRowid = give_rowid,
};

/* SQLite looks for a name among the temporary tables first. A database that is no capture keeps its own. */
static void put_in_front(struct mp_statements *statements, const char *name)
{
    sqlite3_stmt *is_taken = mp_statements_bind(
        statements, "SELECT 1 FROM main.sqlite_schema WHERE name = ? COLLATE NOCASE", NULL, 0);
    sqlite3_bind_text(is_taken, 1, name, -1, SQLITE_STATIC);
    if (mp_statements_run(statements, is_taken) &&
        mp_statements_run_sql(statements, "PRAGMA application_id") != MP_APPLICATION_ID)
        return;
    g_autofree char *sql = g_strdup_printf("CREATE VIRTUAL TABLE IF NOT EXISTS temp.%s USING %s", name, name);
    mp_statements_script(statements, sql);
}

bool mp_event_tables_register(sqlite3 *db, struct mp_events *events, mp_notice_function *notify,
                              GError **error)
{
    struct mp_statements statements;
    mp_statements_init(&statements, db);
    mp_show_format_2(&statements);
    mp_show_packed_rows(&statements);
    struct connection *connection = g_rc_box_new0(struct connection);
    connection->events = events;
    connection->notify = events ? NULL : notify;
    for (size_t i = 0; i < G_N_ELEMENTS(definitions) && !statements.error; i++) {
        int status = sqlite3_create_module_v2(db, definitions[i].name, &module, g_rc_box_acquire(connection),
                                              g_rc_box_release);
        if (status != SQLITE_OK)
            mp_statements_fail(&statements, status, sqlite3_errstr(status));
        else if (definitions[i].subset != LIVE_AT)
            put_in_front(&statements, definitions[i].name);
    }
    mp_edge_table_register(&statements, "heap_edges", connection->notify);
    put_in_front(&statements, "heap_edges");
    mp_rounding_views_register(&statements);
    g_rc_box_release(connection);
    return mp_statements_end(&statements, error);
}
