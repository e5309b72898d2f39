#include "core/store/row_table.h"

#include <inttypes.h>

/* The virtual table's one cursor. */
struct source {
    sqlite3_vtab_cursor cursor;
    struct mp_scan *scan;
    uint32_t row, rows;
    int field_count;
    struct mp_row_field fields[MP_MAX_COLUMNS];
    const uint64_t *columns[MP_MAX_COLUMNS];
};

/* SQLite can hold on to it after its last use, so it is apart from the source. */
struct source_table {
    sqlite3_vtab base;
    struct source *source;
};

static struct source *source_of(sqlite3_vtab_cursor *cursor)
{
    return (struct source *)cursor;
}

static bool is_text(const struct mp_row_field *field)
{
    return field->type == MP_ROW_ZONE_NAME || field->type == MP_ROW_ZONE_TEXT;
}

static bool is_null(const struct mp_row_field *field, uint64_t value)
{
    return field->type == MP_ROW_NULL_IF_ZERO ? value == 0
                                              : field->type == MP_ROW_NULL_IF_NEVER && value == MP_NEVER_NS;
}

static int connect_source(sqlite3 *db, void *data, int argument_count G_GNUC_UNUSED,
                          const char *const *arguments G_GNUC_UNUSED, sqlite3_vtab **result,
                          char **message G_GNUC_UNUSED)
{
    struct source *source = data;
    g_autoptr(GString) sql = g_string_new("CREATE TABLE x");
    for (int i = 0; i < source->field_count; i++)
        g_string_append(g_string_append_c(sql, i ? ',' : '('), source->fields[i].name);
    int status = sqlite3_declare_vtab(db, g_string_append_c(sql, ')')->str);
    if (status == SQLITE_OK)
        *result = g_memdup2(&(struct source_table){.source = source}, sizeof(struct source_table));
    return status;
}

static int disconnect_source(sqlite3_vtab *table)
{
    g_free(table);
    return SQLITE_OK;
}

static int choose_plan(sqlite3_vtab *table G_GNUC_UNUSED, sqlite3_index_info *info G_GNUC_UNUSED)
{
    return SQLITE_OK;
}

static int open_cursor(sqlite3_vtab *table, sqlite3_vtab_cursor **result)
{
    *result = &((struct source_table *)table)->source->cursor;
    return SQLITE_OK;
}

static int close_cursor(sqlite3_vtab_cursor *cursor G_GNUC_UNUSED)
{
    return SQLITE_OK;
}

/* A scan that fails just ends here. Its error comes out when it is finished. */
static int next_chunk(struct source *source)
{
    struct mp_selection found;
    source->row = 0;
    source->rows = mp_scan_next(source->scan, &found) ? found.count : 0;
    for (int i = 0; source->rows > 0 && i < source->field_count; i++) {
        if (!is_text(&source->fields[i]))
            source->columns[i] = mp_scan_column(source->scan, source->fields[i].column);
    }
    return SQLITE_OK;
}

static int start_scan(sqlite3_vtab_cursor *cursor, int plan_number G_GNUC_UNUSED,
                      const char *plan G_GNUC_UNUSED, int argument_count G_GNUC_UNUSED,
                      sqlite3_value **arguments G_GNUC_UNUSED)
{
    return next_chunk(source_of(cursor));
}

static int next_row(sqlite3_vtab_cursor *cursor)
{
    struct source *source = source_of(cursor);
    return ++source->row < source->rows ? SQLITE_OK : next_chunk(source);
}

static int has_ended(sqlite3_vtab_cursor *cursor)
{
    return source_of(cursor)->rows == 0;
}

static void give_text(struct source *source, sqlite3_context *context, const struct mp_row_field *field)
{
    struct mp_text text = field->type == MP_ROW_ZONE_NAME ? mp_scan_zone_name(source->scan, source->row)
                                                          : mp_scan_zone_text(source->scan, source->row);
    if (text.length > 0)
        sqlite3_result_text(context, text.bytes, (int)text.length, SQLITE_STATIC);
}

static int give_column(sqlite3_vtab_cursor *cursor, sqlite3_context *context, int index)
{
    struct source *source = source_of(cursor);
    const struct mp_row_field *field = &source->fields[index];
    if (G_UNLIKELY(is_text(field)))
        give_text(source, context, field);
    else if (!is_null(field, source->columns[index][source->row]))
        sqlite3_result_int64(context, (int64_t)source->columns[index][source->row]);
    return SQLITE_OK;
}

static const sqlite3_module module = {
    .xConnect = connect_source,
    .xDisconnect = disconnect_source,
    .xBestIndex = choose_plan,
    .xOpen = open_cursor,
    .xClose = close_cursor,
    .xFilter = start_scan,
    .xNext = next_row,
    .xEof = has_ended,
    .xColumn = give_column,
};

/* Every row matches, so the selections are whole chunks. */
static struct mp_scan *scan_all(struct mp_events *events, const struct mp_row_table *table)
{
    struct mp_filter all = mp_filter_all();
    all.is_read_once = true;
    return table->scan(events, &all);
}

/* One column at a time, since touching memory for all of them takes longer than reading the chunks again. */
static bool is_constant(struct mp_statements *statements, struct mp_events *events,
                        const struct mp_row_table *table, int column, uint64_t *value)
{
    struct mp_scan *scan = scan_all(events, table);
    uint64_t differences = 0;
    bool is_first = true;
    for (struct mp_selection found; !differences && mp_scan_next(scan, &found); is_first = false) {
        const uint64_t *values = mp_scan_column(scan, column);
        uint64_t first = *value = is_first ? values[0] : *value;
        for (uint32_t row = 0; row < found.count; row++)
            differences |= values[row] ^ first;
    }
    mp_scan_finish(scan, mp_statements_error_slot(statements));
    return !differences;
}

/* Creates the table and the view, and gives the stored fields to `source`. */
static void create(struct mp_statements *statements, struct mp_events *events,
                   const struct mp_row_table *table, struct source *source)
{
    g_autoptr(GString) stored = g_string_new(NULL), shown = g_string_new(NULL);
    for (int i = 0; i < table->field_count; i++) {
        const struct mp_row_field *field = &table->fields[i];
        uint64_t value = 0;
        g_string_append(shown, i ? ", " : "");
        if (!field->is_often_constant || !is_constant(statements, events, table, field->column, &value)) {
            source->fields[source->field_count++] = *field;
            g_string_append_printf(stored, i ? ", %s %s" : "%s %s PRIMARY KEY", field->name,
                                   is_text(field) ? "TEXT" : "INTEGER");
        } else if (is_null(field, value)) {
            g_string_append(shown, "NULL AS ");
        } else {
            g_string_append_printf(shown, "CAST(%" PRId64 " AS INTEGER) AS ", (int64_t)value);
        }
        g_string_append(shown, field->name);
    }
    g_autofree char *sql = g_strdup_printf("CREATE TABLE %s_values (%s);"
                                           "CREATE VIEW %s_rows AS SELECT %s FROM %s_values",
                                           table->kind, stored->str, table->kind, shown->str, table->kind);
    mp_statements_script(statements, sql);
}

void mp_row_table_write(struct mp_statements *statements, struct mp_events *events,
                        const struct mp_row_table *table)
{
    struct source source = {0};
    create(statements, events, table, &source);
    int status = sqlite3_create_module(statements->db, "memprof_rows", &module, &source);
    if (status != SQLITE_OK) {
        mp_statements_fail(statements, status, sqlite3_errstr(status));
        return;
    }
    source.scan = scan_all(events, table);
    /* OR FAIL spares SQLite a journal for the statement. */
    g_autofree char *sql =
        g_strdup_printf("INSERT OR FAIL INTO %s_values SELECT * FROM memprof_rows", table->kind);
    mp_statements_script(statements, sql);
    mp_scan_finish(source.scan, mp_statements_error_slot(statements));
    sqlite3_create_module(statements->db, "memprof_rows", NULL, NULL);
}
