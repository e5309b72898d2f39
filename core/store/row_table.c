#include "core/store/row_table.h"

#include <inttypes.h>

#include "core/store/hot.h"

enum { SHARED_BITS = 63 };

/* A column of the table. */
struct stored_column {
    const struct mp_row_field *field; /* NULL if small fields share it */
    const uint64_t *values;           /* of the current chunk */
    uint64_t *shared_values;
    int used_bits;
    bool has_nulls;
    uint64_t null_value;
};

/* Where a small field is. Without bits, it is 0 throughout. */
struct bit_field {
    struct stored_column *column;
    int shift, bits;
};

/* The virtual table's one cursor. */
struct source {
    sqlite3_vtab_cursor cursor;
    const struct mp_row_table *table;
    struct mp_scan *scan;
    uint32_t row, rows;
    int column_count;
    struct stored_column columns[MP_MAX_COLUMNS];
    struct bit_field bit_fields[MP_MAX_COLUMNS]; /* by field */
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
    return field->type >= MP_ROW_ZONE_NAME;
}

static int connect_source(sqlite3 *db, void *data, int argument_count G_GNUC_UNUSED,
                          const char *const *arguments G_GNUC_UNUSED, sqlite3_vtab **result,
                          char **message G_GNUC_UNUSED)
{
    struct source *source = data;
    g_autoptr(GString) sql = g_string_new("CREATE TABLE x");
    for (int i = 0; i < source->column_count; i++)
        g_string_append_printf(sql, "%cc%d", i ? ',' : '(', i);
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

MP_HOT static void share_bits(struct source *source, int field)
{
    const struct bit_field *where = &source->bit_fields[field];
    int column = source->table->fields[field].column;
    const uint64_t *restrict values = mp_scan_column(source->scan, column);
    uint64_t *restrict shared = where->column->shared_values;
    uint64_t kept = where->shift ? UINT64_MAX : 0; /* the first field replaces the last chunk's values */
    for (size_t row = 0, rows = source->rows, shift = where->shift; row < rows; row++)
        shared[row] = (shared[row] & kept) | values[row] << shift;
    mp_scan_drop_column(source->scan, column);
}

/* A scan that fails just ends here. Its error comes out when it is finished. */
static int next_chunk(struct source *source)
{
    struct mp_selection found;
    source->row = 0;
    source->rows = mp_scan_next(source->scan, &found) ? found.count : 0;
    for (int i = 0; source->rows > 0 && i < source->column_count; i++) {
        struct stored_column *column = &source->columns[i];
        if (!column->field)
            column->values = column->shared_values;
        else if (!is_text(column->field))
            column->values = mp_scan_column(source->scan, column->field->column);
    }
    for (int field = 0; source->rows > 0 && field < source->table->field_count; field++) {
        if (source->bit_fields[field].column)
            share_bits(source, field);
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

G_GNUC_NO_INLINE static void give_text(struct source *source, sqlite3_context *context,
                                       const struct mp_row_field *field)
{
    struct mp_text text = field->type == MP_ROW_ZONE_NAME ? mp_scan_zone_name(source->scan, source->row)
                          : field->type == MP_ROW_ZONE_TEXT
                              ? mp_scan_zone_text(source->scan, source->row)
                              : mp_scan_zone_fiber_name(source->scan, source->row);
    if (text.length > 0)
        sqlite3_result_text(context, text.bytes, (int)text.length, SQLITE_STATIC);
}

static int give_column(sqlite3_vtab_cursor *cursor, sqlite3_context *context, int index)
{
    struct source *source = source_of(cursor);
    const struct stored_column *column = &source->columns[index];
    if (G_UNLIKELY(!column->values))
        give_text(source, context, column->field);
    else if (column->values[source->row] != column->null_value || !column->has_nulls)
        sqlite3_result_int64(context, (int64_t)column->values[source->row]);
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

MP_HOT static int bits_needed(const uint64_t *values, size_t count)
{
    uint64_t all_bits = 0;
    for (size_t row = 0; row < count; row++)
        all_bits |= values[row];
    return all_bits ? (int)g_bit_storage(all_bits) : 0;
}

/* Finds how many bits each small field needs. */
static void measure(struct mp_statements *statements, struct mp_events *events, struct source *source)
{
    const struct mp_row_table *table = source->table;
    struct mp_scan *scan = scan_all(events, table);
    for (struct mp_selection found; mp_scan_next(scan, &found);) {
        for (int field = 0; field < table->field_count; field++) {
            if (!table->fields[field].is_small)
                continue;
            int bits = bits_needed(mp_scan_column(scan, table->fields[field].column), found.count);
            source->bit_fields[field].bits = MAX(source->bit_fields[field].bits, bits);
            mp_scan_drop_column(scan, table->fields[field].column);
        }
    }
    mp_scan_finish(scan, mp_statements_error_slot(statements));
}

/* The first shared column with room for that many bits, or a new one. */
static struct stored_column *find_room(struct source *source, int bits)
{
    for (int i = 0; i < source->column_count; i++) {
        if (!source->columns[i].field && source->columns[i].used_bits + bits <= SHARED_BITS)
            return &source->columns[i];
    }
    struct stored_column *column = &source->columns[source->column_count++];
    column->shared_values = g_new0(uint64_t, MP_PARTITION_IDS);
    return column;
}

static void append_name(GString *sql, const struct source *source, const struct stored_column *column)
{
    if (column->field)
        g_string_append(sql, column->field->name);
    else
        g_string_append_printf(sql, "bits_%d", (int)(column - source->columns));
}

/* Finds the field a column, and appends the expression that gives it back. The cast is for its affinity. */
static void store_field(struct source *source, int index, GString *sql)
{
    const struct mp_row_field *field = &source->table->fields[index];
    struct bit_field *where = &source->bit_fields[index];
    if (!field->is_small || where->bits > SHARED_BITS) {
        source->columns[source->column_count++] = (struct stored_column){
            .field = field,
            .has_nulls = field->type != MP_ROW_INTEGER,
            .null_value = field->type == MP_ROW_NULL_IF_NEVER ? MP_NEVER_NS : 0,
        };
        g_string_append(sql, field->name);
        return;
    }
    bool has_nulls = field->type == MP_ROW_NULL_IF_ZERO;
    g_string_append(sql, has_nulls ? "CAST(nullif(" : "CAST(");
    if (where->bits == 0) {
        g_string_append_c(sql, '0');
    } else {
        where->column = find_room(source, where->bits);
        where->shift = where->column->used_bits;
        where->column->used_bits += where->bits;
        append_name(sql, source, where->column);
        g_string_append_printf(sql, " >> %d & %" PRIu64, where->shift, (UINT64_C(1) << where->bits) - 1);
    }
    g_string_append_printf(sql, "%s AS INTEGER) AS %s", has_nulls ? ", 0)" : "", field->name);
}

/* Ids that are the rowids which SQLite would choose are left to it, to spare a search for each row. */
static void create_table_and_view(struct mp_statements *statements, struct source *source)
{
    const struct mp_row_table *table = source->table;
    bool is_numbered = table->numbered_sql && mp_statements_run_sql(statements, table->numbered_sql);
    g_autoptr(GString) sql = g_string_new(NULL);
    g_string_printf(sql, "CREATE VIEW %s_rows AS SELECT%s", table->kind, is_numbered ? " rowid AS id" : "");
    for (int field = is_numbered; field < table->field_count; field++)
        store_field(source, field, g_string_append(sql, field ? ",\n  " : " "));
    g_string_append_printf(sql, "\nFROM %s_values; CREATE TABLE %s_values ", table->kind, table->kind);
    for (int i = 0; i < source->column_count; i++) {
        const struct stored_column *column = &source->columns[i];
        append_name(g_string_append(sql, i ? ", " : "("), source, column);
        g_string_append(sql, column->field && is_text(column->field) ? " TEXT" : " INTEGER");
        g_string_append(sql, column->field == table->fields ? " PRIMARY KEY" : "");
    }
    mp_statements_script(statements, g_string_append_c(sql, ')')->str);
}

void mp_row_table_write(struct mp_statements *statements, struct mp_events *events,
                        const struct mp_row_table *table)
{
    struct source source = {.table = table};
    measure(statements, events, &source);
    create_table_and_view(statements, &source);
    int status = sqlite3_create_module(statements->db, "memprof_rows", &module, &source);
    if (status != SQLITE_OK)
        mp_statements_fail(statements, status, sqlite3_errstr(status));
    source.scan = scan_all(events, table);
    /* OR FAIL spares SQLite a journal for the statement. */
    g_autofree char *insert =
        g_strdup_printf("INSERT OR FAIL INTO %s_values SELECT * FROM memprof_rows", table->kind);
    mp_statements_script(statements, insert);
    mp_scan_finish(source.scan, mp_statements_error_slot(statements));
    sqlite3_create_module(statements->db, "memprof_rows", NULL, NULL);
    for (int i = 0; i < source.column_count; i++)
        g_free(source.columns[i].shared_values);
}
