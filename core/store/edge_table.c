#include "core/store/edge_table.h"

#include <string.h>

#include "core/store/edge_index.h"

enum edge_column { SNAPSHOT, ROOT, FROM_ID, OFFSET, TO_ID, MEMBER, IGNORED, SNAPSHOT_ID, PID };

/* A plan has the bit 1 << column for each column that it is given a value of, in that order. */
enum { ONLY_ROOTS = 1 << ROOT, BY_BLOCK = 1 << FROM_ID | 1 << TO_ID };

struct edge_snapshot {
    int64_t id, pid;
    char *name;
    bool has_been_read;
    struct mp_edge_index index; /* without a graph if that was dropped */
};

/* What it has read lasts while a cursor is open, since a recursive query opens one for each step. */
struct edge_table {
    sqlite3_vtab base;
    sqlite3 *db;
    mp_notice_function *notify;
    GArray *snapshots; /* NULL until they are needed */
    int open_cursors;
    bool is_reading, has_noticed;
};

struct edge_cursor {
    sqlite3_vtab_cursor base;
    int plan;
    char *wanted_name;
    int64_t wanted_snapshot_id, wanted_block_id;
    guint next_snapshot;
    struct edge_snapshot *snapshot; /* NULL at the end */
    struct mp_edge_run run;
    uint32_t source; /* of an earlier row */
};

static int connect_table(sqlite3 *db, void *notify, int argument_count G_GNUC_UNUSED,
                         const char *const *arguments, sqlite3_vtab **result, char **message G_GNUC_UNUSED)
{
    /* A forged capture must not put this in the place of one of the tables that it is read from. */
    if (g_ascii_strcasecmp(arguments[0], arguments[2]) != 0)
        return SQLITE_ERROR;
    int status = sqlite3_declare_vtab(
        db, "CREATE TABLE x(snapshot TEXT, root TEXT, from_id INTEGER, offset INTEGER, to_id INTEGER,"
            " member TEXT, ignored INTEGER, snapshot_id INTEGER, pid INTEGER)");
    if (status != SQLITE_OK)
        return status;
    sqlite3_vtab_config(db, SQLITE_VTAB_INNOCUOUS);
    struct edge_table *table = g_new(struct edge_table, 1);
    *table = (struct edge_table){.db = db, .notify = (mp_notice_function *)notify};
    *result = &table->base;
    return SQLITE_OK;
}

static int disconnect_table(sqlite3_vtab *table)
{
    g_free(table);
    return SQLITE_OK;
}

static bool keeps_only_roots(const struct sqlite3_index_constraint *constraint)
{
    int op = constraint->op;
    if (constraint->iColumn == FROM_ID)
        return op == SQLITE_INDEX_CONSTRAINT_ISNULL;
    return constraint->iColumn == ROOT &&
           (op == SQLITE_INDEX_CONSTRAINT_EQ || op == SQLITE_INDEX_CONSTRAINT_ISNOTNULL ||
            op == SQLITE_INDEX_CONSTRAINT_GLOB || op == SQLITE_INDEX_CONSTRAINT_LIKE);
}

static bool claim_value(sqlite3_index_info *info, int column, int *claimed)
{
    for (int i = 0; i < info->nConstraint; i++) {
        const struct sqlite3_index_constraint *constraint = &info->aConstraint[i];
        if (constraint->usable && constraint->iColumn == column &&
            constraint->op == SQLITE_INDEX_CONSTRAINT_EQ &&
            g_ascii_strcasecmp(sqlite3_vtab_collation(info, i), "BINARY") == 0) {
            info->aConstraintUsage[i].argvIndex = ++*claimed;
            return true;
        }
    }
    return false;
}

/* SQLite still tests every condition. */
static int choose_plan(sqlite3_vtab *table G_GNUC_UNUSED, sqlite3_index_info *info)
{
    int plan = 0, claimed = 0;
    plan |= claim_value(info, SNAPSHOT, &claimed) << SNAPSHOT;
    plan |= claim_value(info, FROM_ID, &claimed) << FROM_ID;
    plan |= (!(plan & BY_BLOCK) && claim_value(info, TO_ID, &claimed)) << TO_ID;
    plan |= claim_value(info, SNAPSHOT_ID, &claimed) << SNAPSHOT_ID;
    for (int i = 0; i < info->nConstraint; i++)
        plan |= keeps_only_roots(&info->aConstraint[i]) ? ONLY_ROOTS : 0;
    int64_t rows = plan & BY_BLOCK ? 2 : plan & ONLY_ROOTS ? 10000 : 10000000;
    info->estimatedRows = plan & (1 << SNAPSHOT | 1 << SNAPSHOT_ID) ? rows : 4 * rows;
    info->estimatedCost = (double)info->estimatedRows;
    info->idxNum = plan;
    return SQLITE_OK;
}

static int open_cursor(sqlite3_vtab *table, sqlite3_vtab_cursor **result)
{
    ((struct edge_table *)table)->open_cursors++;
    struct edge_cursor *cursor = g_new0(struct edge_cursor, 1);
    *result = &cursor->base;
    return SQLITE_OK;
}

static int close_cursor(sqlite3_vtab_cursor *base)
{
    struct edge_table *table = (struct edge_table *)base->pVtab;
    if (--table->open_cursors == 0)
        g_clear_pointer(&table->snapshots, g_array_unref);
    g_free(((struct edge_cursor *)base)->wanted_name);
    g_free(base);
    return SQLITE_OK;
}

static void clear_snapshot(void *data)
{
    struct edge_snapshot *snapshot = data;
    g_free(snapshot->name);
    mp_edge_index_clear(&snapshot->index);
}

static void read_snapshots(struct edge_table *table, GError **error)
{
    table->snapshots = g_array_new(FALSE, FALSE, sizeof(struct edge_snapshot));
    g_array_set_clear_func(table->snapshots, clear_snapshot);
    struct mp_statements statements;
    mp_statements_init(&statements, table->db);
    sqlite3_stmt *row = mp_statements_bind(
        &statements, "SELECT id, pid, snapshot FROM snapshots WHERE skipped IS NULL", NULL, 0);
    while (mp_statements_step(&statements, row)) {
        struct edge_snapshot snapshot = {.id = sqlite3_column_int64(row, 0),
                                         .pid = sqlite3_column_int64(row, 1),
                                         .name = g_strdup((const char *)sqlite3_column_text(row, 2))};
        g_array_append_val(table->snapshots, snapshot);
    }
    mp_statements_end(&statements, error);
}

static void read_graph(struct edge_table *table, struct edge_snapshot *snapshot, GError **error)
{
    unsigned columns = 1 << MP_GRAPH_ID | 1 << MP_GRAPH_EDGE_COUNT | 1 << MP_GRAPH_TARGET |
                       1 << MP_GRAPH_OFFSET | 1 << MP_GRAPH_LABEL;
    snapshot->index.graph = mp_stored_graph_read(table->db, snapshot->id, columns, error);
    snapshot->has_been_read = true;
    if (snapshot->index.graph || *error || !table->notify || table->has_noticed)
        return;
    table->notify("--max-size dropped the pointers of some snapshots, so this answer may lack some");
    table->has_noticed = true;
}

static struct mp_edge_run run_for(const struct edge_cursor *cursor, struct mp_edge_index *index)
{
    if (!index->graph)
        return (struct mp_edge_run){0};
    if (cursor->plan & BY_BLOCK)
        return (cursor->plan & 1 << FROM_ID ? mp_edges_from : mp_edges_to)(index,
                                                                           (uint64_t)cursor->wanted_block_id);
    uint64_t block_edges = cursor->plan & ONLY_ROOTS ? 0 : index->graph->edge_count;
    return (struct mp_edge_run){NULL, 0, index->graph->root_count + block_edges};
}

static bool is_wanted(const struct edge_cursor *cursor, const struct edge_snapshot *snapshot)
{
    return (!(cursor->plan & 1 << SNAPSHOT) || g_strcmp0(cursor->wanted_name, snapshot->name) == 0) &&
           (!(cursor->plan & 1 << SNAPSHOT_ID) || cursor->wanted_snapshot_id == snapshot->id);
}

static void find_next_run(struct edge_cursor *cursor, GError **error)
{
    struct edge_table *table = (struct edge_table *)cursor->base.pVtab;
    if (!table->snapshots)
        read_snapshots(table, error);
    struct edge_snapshot *last = g_steal_pointer(&cursor->snapshot);
    while (!*error && !cursor->snapshot && cursor->next_snapshot < table->snapshots->len) {
        struct edge_snapshot *snapshot =
            &g_array_index(table->snapshots, struct edge_snapshot, cursor->next_snapshot++);
        if (!is_wanted(cursor, snapshot))
            continue;
        /* A pass through many snapshots needs only one graph at a time. */
        if (last && !(cursor->plan & BY_BLOCK) && table->open_cursors == 1) {
            mp_edge_index_clear(&last->index);
            last->has_been_read = false;
        }
        last = snapshot;
        if (!snapshot->has_been_read)
            read_graph(table, snapshot, error);
        cursor->run = run_for(cursor, &snapshot->index);
        cursor->snapshot = cursor->run.next < cursor->run.end ? snapshot : NULL;
    }
}

static int next_run(struct edge_cursor *cursor)
{
    struct edge_table *table = (struct edge_table *)cursor->base.pVtab;
    g_autoptr(GError) error = NULL;
    if (table->is_reading) {
        error = g_error_new(MP_STORE_ERROR, SQLITE_CORRUPT,
                            "the capture is damaged: heap_edges is made of itself");
    } else {
        table->is_reading = true;
        find_next_run(cursor, &error);
        table->is_reading = false;
    }
    if (!error)
        return SQLITE_OK;
    sqlite3_free(table->base.zErrMsg);
    table->base.zErrMsg = sqlite3_mprintf("%s", error->message);
    return error->code;
}

/* A text such as '1e3' is compared as the number that it spells. */
static int64_t integer_of(sqlite3_value *value)
{
    sqlite3_value_numeric_type(value);
    return sqlite3_value_int64(value);
}

static int start_scan(sqlite3_vtab_cursor *base, int plan, const char *plan_text G_GNUC_UNUSED,
                      int argument_count G_GNUC_UNUSED, sqlite3_value **arguments)
{
    struct edge_cursor *cursor = (struct edge_cursor *)base;
    g_free(cursor->wanted_name);
    *cursor = (struct edge_cursor){.base = *base, .plan = plan};
    if (plan & 1 << SNAPSHOT)
        cursor->wanted_name = g_strdup((const char *)sqlite3_value_text(*arguments++));
    if (plan & BY_BLOCK)
        cursor->wanted_block_id = integer_of(*arguments++);
    if (plan & 1 << SNAPSHOT_ID)
        cursor->wanted_snapshot_id = integer_of(*arguments);
    return next_run(cursor);
}

static int next_row(sqlite3_vtab_cursor *base)
{
    struct edge_cursor *cursor = (struct edge_cursor *)base;
    return ++cursor->run.next < cursor->run.end ? SQLITE_OK : next_run(cursor);
}

static int has_ended(sqlite3_vtab_cursor *base)
{
    return !((struct edge_cursor *)base)->snapshot;
}

static uint64_t current_number(const struct edge_cursor *cursor)
{
    return cursor->run.numbers ? cursor->run.numbers[cursor->run.next] : cursor->run.next;
}

/* A step that has no name, such as a container's own link, is NULL. */
static void give_name(sqlite3_context *context, const mp_stored_graph *graph, uint32_t label)
{
    const char *name = graph->names[mp_graph_label_name(label)];
    if (*name && strcmp(name, "?") != 0)
        sqlite3_result_text(context, name, -1, SQLITE_TRANSIENT);
}

static void give_pointer(struct edge_cursor *cursor, sqlite3_context *context, enum edge_column column)
{
    const mp_stored_graph *graph = cursor->snapshot->index.graph;
    uint64_t number = current_number(cursor);
    bool is_root = number < graph->root_count;
    uint32_t edge = (uint32_t)(number - graph->root_count);
    uint32_t label = is_root ? graph->root_labels[number] : graph->labels[edge];
    if (column == (is_root ? ROOT : MEMBER)) {
        give_name(context, graph, label);
    } else if (column == TO_ID) {
        sqlite3_result_int64(
            context, (int64_t)graph->ids[is_root ? graph->root_targets[number] : graph->targets[edge]]);
    } else if (column == IGNORED) {
        sqlite3_result_int(context, mp_graph_label_is_ignored(label));
    } else if (column == FROM_ID && !is_root) {
        cursor->source = mp_edge_source(graph, edge, cursor->source);
        sqlite3_result_int64(context, (int64_t)graph->ids[cursor->source]);
    } else if (column == OFFSET && !is_root) {
        sqlite3_result_int64(context, (int64_t)graph->offsets[edge]);
    }
}

static int give_column(sqlite3_vtab_cursor *base, sqlite3_context *context, int column)
{
    struct edge_cursor *cursor = (struct edge_cursor *)base;
    if (column == SNAPSHOT)
        sqlite3_result_text(context, cursor->snapshot->name, -1, SQLITE_TRANSIENT);
    else if (column == SNAPSHOT_ID || column == PID)
        sqlite3_result_int64(context, column == PID ? cursor->snapshot->pid : cursor->snapshot->id);
    else
        give_pointer(cursor, context, column);
    return SQLITE_OK;
}

static int give_rowid(sqlite3_vtab_cursor *base, sqlite3_int64 *rowid)
{
    struct edge_cursor *cursor = (struct edge_cursor *)base;
    *rowid = (int64_t)((uint64_t)cursor->snapshot->id << 33 | current_number(cursor));
    return SQLITE_OK;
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

void mp_edge_table_register(struct mp_statements *statements, const char *name, mp_notice_function *notify)
{
    int status = sqlite3_create_module(statements->db, name, &module, (void *)notify);
    if (status != SQLITE_OK)
        mp_statements_fail(statements, status, sqlite3_errstr(status));
}
