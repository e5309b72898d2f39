#include "core/store/expand.h"

#include "core/store/built_in.h"
#include "core/store/scan.h"
#include "core/store/table_pages.h"

/* More rows to a statement save little and take longer to prepare. */
enum { STATEMENT_ROWS = 16 };

struct field {
    int column;
    bool nullable;
    uint64_t null_value;
};

struct table {
    const char *name;
    struct mp_scan *(*scan)(struct mp_events *events, const struct mp_filter *filter);
    int field_count;
    struct field fields[MP_MAX_COLUMNS];
    bool has_texts; /* a zone's name and text follow the fields */
};

static const struct table allocations = {
    "allocation_rows",
    mp_scan_allocations,
    11,
    {
        {.column = MP_ALLOCATION_ID},
        {.column = MP_ALLOCATION_ADDRESS},
        {.column = MP_ALLOCATION_SIZE},
        {.column = MP_ALLOCATION_ALLOC_NS},
        {.column = MP_ALLOCATION_FREE_NS, .nullable = true, .null_value = MP_NEVER_NS},
        {.column = MP_ALLOCATION_ACCOUNT_ID},
        {.column = MP_ALLOCATION_THREAD_ID},
        {.column = MP_ALLOCATION_FREE_THREAD_ID},
        {.column = MP_ALLOCATION_ZONE_ID, .nullable = true},
        {.column = MP_ALLOCATION_FRAME},
        {.column = MP_ALLOCATION_VERDICT},
    },
    .has_texts = false,
};

static const struct table zones = {
    "zone_rows",
    mp_scan_zones,
    13,
    {
        {.column = MP_ZONE_ID},
        {.column = MP_ZONE_PARENT_ID, .nullable = true},
        {.column = MP_ZONE_START_NS},
        {.column = MP_ZONE_DURATION_NS},
        {.column = MP_ZONE_SELF_NS},
        {.column = MP_ZONE_FRAME},
        {.column = MP_ZONE_ALLOC_COUNT},
        {.column = MP_ZONE_ALLOC_BYTES},
        {.column = MP_ZONE_VALUE},
        {.column = MP_ZONE_PLACE_ID},
        {.column = MP_ZONE_DEPTH},
        {.column = MP_ZONE_FLAGS},
        {.column = MP_ZONE_COLOR, .nullable = true},
    },
    .has_texts = true,
};

static int width_of(const struct table *table)
{
    return table->field_count + (table->has_texts ? 2 : 0);
}

/* OR FAIL spares SQLite a journal for each statement. */
static char *insert_sql(const struct table *table, int rows)
{
    GString *sql = g_string_new(NULL);
    g_string_printf(sql, "INSERT OR FAIL INTO %s VALUES ", table->name);
    for (int row = 0; row < rows; row++) {
        g_string_append(sql, row ? ", (?" : "(?");
        for (int i = 1; i < width_of(table); i++)
            g_string_append(sql, ", ?");
        g_string_append_c(sql, ')');
    }
    return g_string_free(sql, false);
}

static bool is_null(const struct field *field, uint64_t value)
{
    return field->nullable && value == field->null_value;
}

static void bind_text(sqlite3_stmt *insert, int index, struct mp_text text)
{
    sqlite3_bind_text(insert, index, text.length ? text.bytes : NULL, text.length, SQLITE_STATIC);
}

static void bind_row(const struct table *table, struct mp_scan *scan, const uint64_t *const *columns,
                     uint32_t row, sqlite3_stmt *insert, int index)
{
    for (int i = 0; i < table->field_count; i++, index++) {
        if (is_null(&table->fields[i], columns[i][row]))
            sqlite3_bind_null(insert, index);
        else
            sqlite3_bind_int64(insert, index, columns[i][row]);
    }
    if (table->has_texts) {
        bind_text(insert, index, mp_scan_zone_name(scan, row));
        bind_text(insert, index + 1, mp_scan_zone_text(scan, row));
    }
}

static struct mp_scan *scan_all(struct mp_events *events, const struct table *table)
{
    struct mp_filter all = mp_filter_all();
    return table->scan(events, &all);
}

static bool next_chunk(struct mp_scan *scan, const struct table *table, uint32_t *rows,
                       const uint64_t **columns)
{
    struct mp_selection found;
    if (!mp_scan_next(scan, &found))
        return false;
    *rows = found.count;
    for (int i = 0; i < table->field_count; i++)
        columns[i] = mp_scan_column(scan, table->fields[i].column);
    return true;
}

static void insert_rows(struct mp_statements *outer, struct mp_events *events, const struct table *table)
{
    g_autofree char *one_row = insert_sql(table, 1), *many_rows = insert_sql(table, STATEMENT_ROWS);
    struct mp_statements statements;
    mp_statements_init(&statements, outer->db);
    struct mp_scan *scan = scan_all(events, table);
    const uint64_t *columns[MP_MAX_COLUMNS];
    for (uint32_t count; !outer->error && !statements.error && next_chunk(scan, table, &count, columns);) {
        for (uint32_t row = 0; row < count && !statements.error;) {
            int rows = count - row >= STATEMENT_ROWS ? STATEMENT_ROWS : 1;
            sqlite3_stmt *insert = mp_statements_bind(&statements, rows == 1 ? one_row : many_rows, NULL, 0);
            for (int i = 0; i < rows; i++)
                bind_row(table, scan, columns, row++, insert, 1 + i * width_of(table));
            mp_statements_run(&statements, insert);
        }
    }
    mp_scan_finish(scan, mp_statements_error_slot(&statements));
    mp_statements_end(&statements, mp_statements_error_slot(outer));
}

static void write_allocations(struct mp_statements *statements, struct mp_events *events)
{
    const struct table *table = &allocations;
    struct mp_table_pages *pages = mp_table_pages_new(statements, table->name);
    if (!pages) {
        insert_rows(statements, events, table);
        return;
    }
    struct mp_scan *scan = scan_all(events, table);
    const uint64_t *columns[MP_MAX_COLUMNS];
    for (uint32_t count; !statements->error && next_chunk(scan, table, &count, columns);) {
        for (uint32_t row = 0; row < count; row++) {
            int64_t values[MP_MAX_COLUMNS];
            uint32_t nulls = 0;
            for (int i = 0; i < table->field_count; i++) {
                values[i] = columns[i][row];
                nulls |= is_null(&table->fields[i], columns[i][row]) << i;
            }
            mp_table_pages_add(pages, values, table->field_count, nulls);
        }
    }
    mp_scan_finish(scan, mp_statements_error_slot(statements));
    mp_table_pages_finish(pages);
}

bool mp_expand_count(sqlite3 *db, int64_t *rows, GError **error)
{
    struct mp_statements statements;
    mp_statements_init(&statements, db);
    *rows = mp_statements_run_sql(&statements, "SELECT (SELECT total(count) FROM allocation_chunks) +"
                                               " (SELECT total(count) FROM zone_chunks)");
    return mp_statements_end(&statements, error);
}

bool mp_expand(sqlite3 *db, GError **error)
{
    static const char drop_tables[] = "DROP TABLE IF EXISTS allocation_rows; DROP TABLE IF EXISTS zone_rows";
    struct mp_statements statements;
    mp_statements_init(&statements, db);
    if (mp_statements_run_sql(&statements, "SELECT 1 FROM sqlite_schema WHERE name = 'allocations'"))
        return mp_statements_end(&statements, error);

    /* The views come last, so tables without them are what an earlier attempt left. */
    struct mp_events *events = mp_events_new(db);
    mp_statements_script(&statements, "BEGIN IMMEDIATE");
    mp_statements_script(&statements, drop_tables);
    mp_statements_script(&statements, mp_expanded_tables_sql);
    insert_rows(&statements, events, &zones);
    mp_statements_script(&statements, "COMMIT; BEGIN IMMEDIATE");
    write_allocations(&statements, events);
    mp_statements_script(&statements, "COMMIT; BEGIN IMMEDIATE");
    mp_statements_script(&statements, mp_expanded_views_sql);
    mp_statements_script(&statements, "COMMIT");
    mp_events_free(events);
    if (statements.error) {
        sqlite3_exec(db, "ROLLBACK", NULL, NULL, NULL);
        sqlite3_exec(db, drop_tables, NULL, NULL, NULL);
    }
    return mp_statements_end(&statements, error);
}
