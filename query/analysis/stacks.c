#include "query/analysis/stacks.h"

/* Far above 256 frames with their inlined calls. It bounds recursion over the trees of a damaged capture. */
enum { MAX_FRAMES = 8192 };

enum { MOST_STEPS = 8 };

struct mp_stacks {
    mp_statement *stack_query, *location_query;
    int64_t current_id;    /* of the row on which stack_query stands; INT64_MAX for none */
    GHashTable *locations; /* id to struct mp_stack_frame */
    GStringChunk *strings;
    GPtrArray *frames;
};

mp_stacks *mp_stacks_open(sqlite3 *db, GError **error)
{
    mp_stacks *stacks = g_new0(mp_stacks, 1);
    stacks->stack_query =
        mp_sql_prepare(db, error, "SELECT id, locations FROM stack_rows WHERE id >= ? ORDER BY id");
    stacks->location_query =
        mp_sql_prepare(db, error,
                       "SELECT l.function, l.file, m.path, l.line, l.inlined FROM locations l"
                       " LEFT JOIN modules m ON m.id = l.module_id WHERE l.id = ?");
    stacks->locations = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    stacks->strings = g_string_chunk_new(1 << 16);
    stacks->frames = g_ptr_array_new();
    stacks->current_id = INT64_MAX;
    if (*error)
        g_clear_pointer(&stacks, mp_stacks_free);
    return stacks;
}

void mp_stacks_free(mp_stacks *stacks)
{
    if (!stacks)
        return;
    sqlite3_finalize(stacks->stack_query);
    sqlite3_finalize(stacks->location_query);
    g_hash_table_unref(stacks->locations);
    g_string_chunk_free(stacks->strings);
    g_ptr_array_unref(stacks->frames);
    g_free(stacks);
}

static struct mp_stack_frame *find_location(mp_stacks *stacks, int64_t id, GError **error)
{
    struct mp_stack_frame *frame = g_hash_table_lookup(stacks->locations, GSIZE_TO_POINTER(id));
    if (frame)
        return frame;
    mp_statement *query = stacks->location_query;
    sqlite3_bind_int64(query, 1, id);
    mp_sql_next(query, error);
    frame = g_new(struct mp_stack_frame, 1);
    *frame = (struct mp_stack_frame){
        .location_id = id,
        .function = g_string_chunk_insert_const(stacks->strings, mp_sql_text(query, 0)),
        .file = g_string_chunk_insert_const(stacks->strings, mp_sql_text(query, 1)),
        .module_path = g_string_chunk_insert_const(stacks->strings, mp_sql_text(query, 2)),
        .line = sqlite3_column_int(query, 3),
        .inlined = sqlite3_column_int(query, 4),
    };
    sqlite3_reset(query);
    g_hash_table_insert(stacks->locations, GSIZE_TO_POINTER(id), frame);
    return frame;
}

/* Stacks are often asked for in order, and stepping to a near row costs less than a search. */
static const char *find_location_ids(mp_stacks *stacks, int64_t stack_id, GError **error)
{
    mp_statement *query = stacks->stack_query;
    if (stacks->current_id > stack_id || (uint64_t)stack_id - (uint64_t)stacks->current_id > MOST_STEPS) {
        sqlite3_reset(query);
        sqlite3_bind_int64(query, 1, stack_id);
        stacks->current_id = INT64_MIN;
    }
    while (stacks->current_id < stack_id)
        stacks->current_id = mp_sql_next(query, error) ? sqlite3_column_int64(query, 0) : INT64_MAX;
    return stacks->current_id == stack_id ? mp_sql_text(query, 1) : "";
}

const GPtrArray *mp_stacks_frames(mp_stacks *stacks, int64_t stack_id, GError **error)
{
    g_ptr_array_set_size(stacks->frames, 0);
    const char *ids = find_location_ids(stacks, stack_id, error);
    for (int64_t id; stacks->frames->len < MAX_FRAMES && mp_next_id(&ids, &id);)
        g_ptr_array_add(stacks->frames, find_location(stacks, id, error));
    if (*error)
        g_ptr_array_set_size(stacks->frames, 0);
    return stacks->frames;
}
