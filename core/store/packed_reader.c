#include "core/store/packed_reader.h"

#include "core/store/built_in.h"
#include "core/store/format.h"
#include "core/store/packed_table.h"

/* A plan's text has one of these for each argument: a bound of the id, or ABOVE plus another column. */
enum { EQUAL = '=', LEAST = '>', MOST = '<', ABOVE = '@' };

struct read_chunk {
    struct mp_packed_chunk packed;
    uint64_t ready_columns; /* a bit for each that has the values of the plain rows too */
    bool has_plain_rows;
};

/* What it has read holds for one version of the file. */
struct packed_reader {
    sqlite3_vtab base;
    enum mp_packed_source source;
    const struct mp_packed_table *table;
    struct mp_statements statements;
    struct mp_unpacker *unpacker;
    GHashTable *chunks; /* by number */
    unsigned version;
    int open_cursors;
};

struct packed_cursor {
    sqlite3_vtab_cursor base;
    int64_t id, first_id, last_id, step;
    int tested_column; /* its value has to be above `floor`; without a test both are 0 */
    int64_t floor;
    struct read_chunk *chunk; /* the last that was used */
};

static void free_chunk(void *chunk)
{
    mp_packed_chunk_clear(&((struct read_chunk *)chunk)->packed);
    g_free(chunk);
}

static int connect_table(sqlite3 *db, void *source, int argument_count G_GNUC_UNUSED,
                         const char *const *arguments G_GNUC_UNUSED, sqlite3_vtab **result,
                         char **message G_GNUC_UNUSED)
{
    const struct mp_packed_table *table = &mp_packed_tables[GPOINTER_TO_INT(source)];
    g_autoptr(GString) sql = g_string_new("CREATE TABLE x");
    for (int i = 0; i < table->layout.column_count; i++)
        g_string_append_printf(sql, "%c%s %s", i ? ',' : '(', table->fields[i].name,
                               table->fields[i].type == MP_FIELD_TEXT ? "TEXT" : "INTEGER");
    int status = sqlite3_declare_vtab(db, g_string_append_c(sql, ')')->str);
    if (status != SQLITE_OK)
        return status;
    sqlite3_vtab_config(db, SQLITE_VTAB_INNOCUOUS);
    struct packed_reader *reader = g_new(struct packed_reader, 1);
    *reader = (struct packed_reader){.source = GPOINTER_TO_INT(source),
                                     .table = table,
                                     .unpacker = mp_unpacker_new(),
                                     .chunks = g_hash_table_new_full(NULL, NULL, NULL, free_chunk)};
    mp_statements_init(&reader->statements, db);
    *result = &reader->base;
    return SQLITE_OK;
}

static int disconnect_table(sqlite3_vtab *base)
{
    struct packed_reader *reader = (struct packed_reader *)base;
    mp_statements_clear(&reader->statements);
    mp_unpacker_free(reader->unpacker);
    g_hash_table_unref(reader->chunks);
    g_free(reader);
    return SQLITE_OK;
}

static char bound_of(const struct sqlite3_index_constraint *constraint)
{
    int op = constraint->usable && constraint->iColumn <= 0 ? constraint->op : 0;
    return op == SQLITE_INDEX_CONSTRAINT_EQ                                       ? EQUAL
           : op == SQLITE_INDEX_CONSTRAINT_GE || op == SQLITE_INDEX_CONSTRAINT_GT ? LEAST
           : op == SQLITE_INDEX_CONSTRAINT_LE || op == SQLITE_INDEX_CONSTRAINT_LT ? MOST
                                                                                  : 0;
}

/* SQLite still tests every condition. The estimates are those that it has for a plain table. */
static int choose_plan(sqlite3_vtab *base, sqlite3_index_info *info)
{
    const struct mp_field *fields = ((struct packed_reader *)base)->table->fields;
    char bounds[5] = "";
    int count = 0;
    info->estimatedRows = 1 << 20;
    for (int i = 0; i < info->nConstraint; i++) {
        char bound = bound_of(&info->aConstraint[i]);
        if (bound && !strchr(bounds, bound)) {
            bounds[count++] = bound;
            info->aConstraintUsage[i].argvIndex = count;
            info->estimatedRows = bound == EQUAL ? 1 : (info->estimatedRows + 7) / 8;
        }
    }
    /* Few accounts have blocks left, or temporary ones, and passing over the others here is quicker. */
    for (int i = 0; i < info->nConstraint; i++) {
        const struct sqlite3_index_constraint *constraint = &info->aConstraint[i];
        if (constraint->usable && constraint->op == SQLITE_INDEX_CONSTRAINT_GT && constraint->iColumn > 0 &&
            fields[constraint->iColumn].type != MP_FIELD_TEXT) {
            bounds[count++] = (char)(ABOVE + constraint->iColumn);
            info->aConstraintUsage[i].argvIndex = count;
            break;
        }
    }
    info->estimatedCost = 20 + 3 * (double)info->estimatedRows;
    info->idxFlags = strchr(bounds, EQUAL) ? SQLITE_INDEX_SCAN_UNIQUE : 0;
    info->orderByConsumed = info->nOrderBy > 0 && info->aOrderBy[0].iColumn <= 0 && !info->idxFlags;
    info->idxNum = info->orderByConsumed && info->aOrderBy[0].desc ? -1 : 1;
    info->idxStr = (char *)g_intern_string(bounds);
    return SQLITE_OK;
}

static int open_cursor(sqlite3_vtab *base, sqlite3_vtab_cursor **result)
{
    struct packed_reader *reader = (struct packed_reader *)base;
    /* The statement has begun its read transaction, so the version holds while the cursor is open. */
    if (reader->open_cursors++ == 0) {
        unsigned version = 0;
        sqlite3_file_control(reader->statements.db, "main", SQLITE_FCNTL_DATA_VERSION, &version);
        if (version != reader->version || reader->statements.error)
            g_hash_table_remove_all(reader->chunks);
        g_clear_error(&reader->statements.error);
        reader->version = version;
    }
    struct packed_cursor *cursor = g_new0(struct packed_cursor, 1);
    *result = &cursor->base;
    return SQLITE_OK;
}

static int close_cursor(sqlite3_vtab_cursor *cursor)
{
    ((struct packed_reader *)cursor->pVtab)->open_cursors--;
    g_free(cursor);
    return SQLITE_OK;
}

static int status_of(struct packed_reader *reader)
{
    const GError *error = reader->statements.error;
    if (!error)
        return SQLITE_OK;
    sqlite3_free(reader->base.zErrMsg);
    reader->base.zErrMsg = sqlite3_mprintf("%s", error->message);
    return error->code;
}

/* Gives `what` for the plain rows from `first_id` to `last_id`. */
static sqlite3_stmt *select_plain(struct packed_reader *reader, const char *what, int64_t first_id,
                                  int64_t last_id)
{
    g_autofree char *sql = g_strconcat("SELECT ", what, " FROM main.", reader->table->plain_name,
                                       " WHERE id BETWEEN ? AND ?", NULL);
    return MP_BIND(&reader->statements, g_intern_string(sql), first_id, last_id);
}

static uint64_t plain_value(struct mp_packed_chunk *chunk, int column, sqlite3_stmt *row)
{
    enum mp_field_type type = chunk->table->fields[column].type;
    if (sqlite3_column_type(row, 1) == SQLITE_NULL)
        return type == MP_FIELD_OPTIONAL ? UINT64_MAX : 0;
    if (type != MP_FIELD_TEXT)
        return (uint64_t)sqlite3_column_int64(row, 1);
    const char *text = (const char *)sqlite3_column_text(row, 1);
    if (g_strcmp0(text, chunk->texts->pdata[chunk->texts->len - 1]) != 0)
        mp_packed_chunk_add_text(chunk, text);
    return chunk->texts->len - 1;
}

/* Other columns are predicted from this one only within a row, so its plain values spoil no packed ones. */
static bool prepare_column(struct packed_reader *reader, struct read_chunk *chunk, int column)
{
    struct mp_packed_chunk *packed = &chunk->packed;
    if (!mp_packed_chunk_need(packed, reader->unpacker, column, &reader->statements))
        return false;
    if (column == 0 || chunk->has_plain_rows) {
        g_autofree char *what = g_strconcat("id, ", column ? reader->table->fields[column].name : "1", NULL);
        uint32_t ids = reader->table->chunk_ids;
        sqlite3_stmt *row = select_plain(reader, what, packed->first_id, packed->first_id + ids - 1);
        for (; mp_statements_step(&reader->statements, row); chunk->has_plain_rows = true)
            packed->columns[column][(uint64_t)sqlite3_column_int64(row, 0) % ids] =
                plain_value(packed, column, row);
    }
    chunk->ready_columns |= (uint64_t)!reader->statements.error << column;
    return !reader->statements.error;
}

/* NULL after an error. */
static struct read_chunk *find_chunk(struct packed_reader *reader, uint64_t number)
{
    struct read_chunk *chunk = g_hash_table_lookup(reader->chunks, GSIZE_TO_POINTER(number));
    if (chunk)
        return chunk;
    chunk = g_new0(struct read_chunk, 1);
    mp_packed_chunk_read(&chunk->packed, reader->source, number, reader->unpacker, &reader->statements);
    if (prepare_column(reader, chunk, 0))
        g_hash_table_insert(reader->chunks, GSIZE_TO_POINTER(number), chunk);
    else
        g_clear_pointer(&chunk, free_chunk);
    return chunk;
}

/* Moves past ids that neither a chunk nor a plain row has. */
static void skip_gap(struct packed_reader *reader, struct packed_cursor *cursor)
{
    bool rises = cursor->step > 0;
    int64_t ids = reader->table->chunk_ids, base = mp_packed_key(reader->source, 0);
    int64_t first_id = rises ? cursor->id : cursor->first_id, last_id = rises ? cursor->last_id : cursor->id;
    int64_t plain_id = mp_statements_run(
        &reader->statements, select_plain(reader, rises ? "min(id)" : "max(id)", first_id, last_id));
    int64_t key =
        mp_statements_run(&reader->statements,
                          MP_BIND(&reader->statements,
                                  rises ? "SELECT min(id) + 1 FROM main.packed_rows WHERE id BETWEEN ? AND ?"
                                        : "SELECT max(id) + 1 FROM main.packed_rows WHERE id BETWEEN ? AND ?",
                                  base + first_id / ids, base + last_id / ids));
    if (rises)
        cursor->id =
            MAX(first_id, MIN(plain_id ? plain_id : last_id + 1, key ? (key - 1 - base) * ids : last_id + 1));
    else
        cursor->id = MIN(last_id, MAX(plain_id, key ? (key - base) * ids - 1 : 0));
}

static int has_ended(sqlite3_vtab_cursor *base)
{
    const struct packed_cursor *cursor = (struct packed_cursor *)base;
    return cursor->id < cursor->first_id || cursor->id > cursor->last_id;
}

static bool has_column(struct packed_cursor *cursor, int column)
{
    return cursor->chunk->ready_columns >> column & 1 ||
           prepare_column((struct packed_reader *)cursor->base.pVtab, cursor->chunk, column);
}

/* Fresh memory for each chunk would cost a scan of the whole table more than unpacking them. */
static void leave_chunk(struct packed_reader *reader, struct packed_cursor *cursor)
{
    if (cursor->chunk && reader->open_cursors == 1 && cursor->first_id == 1 && cursor->last_id == UINT32_MAX)
        g_hash_table_remove(reader->chunks, GSIZE_TO_POINTER(cursor->chunk->packed.number));
    cursor->chunk = NULL;
}

/* Stays on its id if that has a row. */
static int find_row(struct packed_cursor *cursor)
{
    struct packed_reader *reader = (struct packed_reader *)cursor->base.pVtab;
    uint32_t ids = reader->table->chunk_ids;
    for (; !has_ended(&cursor->base); cursor->id += cursor->step) {
        if (!cursor->chunk || (uint64_t)cursor->id - cursor->chunk->packed.first_id >= ids) {
            leave_chunk(reader, cursor);
            if (cursor->last_id - cursor->first_id >= ids)
                skip_gap(reader, cursor);
            if (has_ended(&cursor->base) || !(cursor->chunk = find_chunk(reader, (uint64_t)cursor->id / ids)))
                break;
        }
        uint64_t *const *columns = cursor->chunk->packed.columns,
                        row = cursor->id - cursor->chunk->packed.first_id;
        if (!has_column(cursor, cursor->tested_column) ||
            (columns[0][row] && (int64_t)columns[cursor->tested_column][row] > cursor->floor))
            break;
    }
    return status_of(reader);
}

static int start_scan(sqlite3_vtab_cursor *base, int step, const char *bounds, int argument_count,
                      sqlite3_value **arguments)
{
    struct packed_cursor *cursor = (struct packed_cursor *)base;
    cursor->floor = cursor->tested_column = 0;
    cursor->first_id = 1;
    cursor->last_id = UINT32_MAX;
    for (int i = 0; i < argument_count; i++) {
        /* Texts and blobs are above all numbers, and nothing compares with NULL. */
        int type = sqlite3_value_numeric_type(arguments[i]);
        int64_t id =
            type == SQLITE_INTEGER || type == SQLITE_FLOAT ? sqlite3_value_int64(arguments[i]) : INT64_MAX;
        if (bounds[i] > ABOVE && type == SQLITE_INTEGER) {
            cursor->tested_column = bounds[i] - ABOVE;
            cursor->floor = id;
        }
        if (bounds[i] == EQUAL || bounds[i] == LEAST)
            cursor->first_id = MAX(cursor->first_id, id);
        if (bounds[i] == EQUAL || bounds[i] == MOST)
            cursor->last_id = MIN(cursor->last_id, id);
    }
    cursor->step = step;
    cursor->id = step > 0 ? cursor->first_id : cursor->last_id;
    return find_row(cursor);
}

static int next_row(sqlite3_vtab_cursor *base)
{
    struct packed_cursor *cursor = (struct packed_cursor *)base;
    cursor->id += cursor->step;
    return find_row(cursor);
}

static int give_column(sqlite3_vtab_cursor *base, sqlite3_context *context, int column)
{
    struct packed_reader *reader = (struct packed_reader *)base->pVtab;
    struct packed_cursor *cursor = (struct packed_cursor *)base;
    const struct read_chunk *chunk = cursor->chunk;
    if (!has_column(cursor, column))
        return status_of(reader);
    enum mp_field_type type = reader->table->fields[column].type;
    union mp_field_value value = mp_packed_value(&chunk->packed, column, cursor->id - chunk->packed.first_id);
    if (mp_field_is_null(type, value))
        sqlite3_result_null(context);
    else if (type == MP_FIELD_TEXT)
        sqlite3_result_text(context, value.text, -1, SQLITE_TRANSIENT);
    else
        sqlite3_result_int64(context, column ? value.integer : cursor->id);
    return SQLITE_OK;
}

static int give_rowid(sqlite3_vtab_cursor *cursor, sqlite3_int64 *rowid)
{
    *rowid = ((struct packed_cursor *)cursor)->id;
    return SQLITE_OK;
}

/* Without xCreate, a table exists only under the module's name. */
static const sqlite3_module module = {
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

void mp_packed_tables_register(struct mp_statements *statements)
{
    for (int source = 0; source < MP_PACKED_SOURCES; source++) {
        g_autofree char *name = g_strconcat("packed_", mp_packed_tables[source].name, NULL);
        int status = sqlite3_create_module(statements->db, name, &module, GINT_TO_POINTER(source));
        if (status != SQLITE_OK)
            mp_statements_fail(statements, status, sqlite3_errstr(status));
    }
}

void mp_show_packed_rows(struct mp_statements *statements)
{
    if (mp_statements_run_sql(statements, "PRAGMA application_id") != MP_APPLICATION_ID ||
        mp_statements_run_sql(statements, "PRAGMA user_version") != 3 ||
        !mp_statements_run_sql(statements, "SELECT EXISTS (SELECT 1 FROM packed_rows)"
                                           " OR (SELECT state = 'running' FROM capture_info)"))
        return;
    mp_packed_tables_register(statements);
    mp_statements_script(statements, mp_packed_views_sql);
}
