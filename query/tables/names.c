#include "query/tables/names.h"

#include <string.h>

#define THREAD_FIELDS \
    "t.id, t.thread, t.name, t.process_id, p.pid," \
    " EXISTS (SELECT 1 FROM all_frames WHERE frame_set = '' AND process_id = p.id)"

#define FREE_STACK " FROM free_stacks f JOIN stacks k ON k.id = f.stack_id WHERE f.callers_id = ?"

static const char *const queries[MP_NAME_KINDS] = {
    [MP_NAMES_OF_THREAD] = ("SELECT " THREAD_FIELDS " FROM threads t"
                            " LEFT JOIN processes p ON p.id = t.process_id WHERE t.id = ?"),
    [MP_NAMES_OF_ZONE_NODE] = ("SELECT " THREAD_FIELDS ", z.name, z.path, z.color FROM zone_places z"
                               " LEFT JOIN threads t ON t.id = z.thread_id"
                               " LEFT JOIN processes p ON p.id = t.process_id WHERE z.id = ?"),
    [MP_NAMES_OF_ACCOUNT] =
        ("SELECT a.site_id, s.tracked, o.pool, s.stack_id, z.name, z.path FROM accounts a"
         " LEFT JOIN site_totals s ON s.id = a.site_id LEFT JOIN pool_totals o ON o.id = s.pool_id"
         " LEFT JOIN zone_places z ON z.id = a.place_id WHERE a.id = ?"),
    [MP_NAMES_OF_STACK] = "SELECT function, file, line FROM stacks WHERE id = ?",
    [MP_CALLSTACK_OF_STACK] = "SELECT callstack FROM stacks WHERE id = ?",
    [MP_CALLERS_ID_OF_ACCOUNT] = "SELECT callers_id FROM accounts WHERE id = ?",
    [MP_FUNCTION_OF_FREE] = ("SELECT k.function" FREE_STACK),
    [MP_CALLSTACK_OF_FREE] = ("SELECT k.callstack" FREE_STACK),
    [MP_NAME_OF_FIBER] = "SELECT name FROM fibers WHERE id = ?",
    [MP_NAMES_OF_PROCESS] = "SELECT pid, leak_scan IS 'done' FROM processes WHERE id = ?",
};

enum { TEXT_PIECE_BYTES = 64 << 10, MOST_FIELDS = MP_NAME_NODE_COLOR + 1 };

void mp_cell_cache_init(struct mp_cell_cache *names, sqlite3 *db)
{
    mp_statements_init(&names->statements, db);
    names->caller_texts = NULL;
    names->texts = g_string_chunk_new(TEXT_PIECE_BYTES);
    for (int kind = 0; kind < MP_NAME_KINDS; kind++)
        names->rows[kind] = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    mp_cell_cache_forget(names);
}

void mp_cell_cache_clear(struct mp_cell_cache *names)
{
    for (int kind = 0; kind < MP_NAME_KINDS; kind++)
        g_hash_table_destroy(names->rows[kind]);
    g_clear_pointer(&names->caller_texts, mp_caller_texts_free);
    g_string_chunk_free(names->texts);
    mp_statements_clear(&names->statements);
}

void mp_cell_cache_forget(struct mp_cell_cache *names)
{
    for (int kind = 0; kind < MP_NAME_KINDS; kind++)
        g_hash_table_remove_all(names->rows[kind]);
    g_clear_pointer(&names->caller_texts, mp_caller_texts_free);
    memset(names->recent, 0, sizeof names->recent);
}

static struct mp_cell read_cell(struct mp_cell_cache *names, sqlite3_stmt *row, int column)
{
    int type = sqlite3_column_type(row, column);
    if (type == SQLITE_INTEGER)
        return (struct mp_cell){type, .integer = sqlite3_column_int64(row, column)};
    const char *text = (const char *)sqlite3_column_text(row, column);
    if (!text)
        return (struct mp_cell){.type = SQLITE_NULL};
    return (struct mp_cell){SQLITE_TEXT, strlen(text),
                            .text = g_string_chunk_insert_const(names->texts, text)};
}

static struct mp_name_row *read_row(struct mp_cell_cache *names, enum mp_name_kind kind, uint64_t id)
{
    sqlite3_stmt *query = MP_BIND(&names->statements, queries[kind], id);
    bool is_known = mp_statements_step(&names->statements, query);
    int count = query ? sqlite3_column_count(query) : MOST_FIELDS;
    struct mp_name_row *row = g_malloc(sizeof *row + count * sizeof *row->cells);
    row->id = id;
    for (int i = 0; i < count; i++)
        row->cells[i] = is_known ? read_cell(names, query, i) : (struct mp_cell){.type = SQLITE_NULL};
    sqlite3_reset(query);
    return row;
}

const struct mp_name_row *mp_cell_cache_find(struct mp_cell_cache *names, enum mp_name_kind kind, uint64_t id)
{
    struct mp_name_row *row = g_hash_table_lookup(names->rows[kind], GSIZE_TO_POINTER(id));
    if (!row) {
        row = read_row(names, kind, id);
        g_hash_table_insert(names->rows[kind], GSIZE_TO_POINTER(id), row);
    }
    return names->recent[kind][id % MP_RECENT_NAMES] = row;
}
