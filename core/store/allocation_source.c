/* Finds the allocation chunks that a filter can match, and applies what later happened to their survivors. */
#include <string.h>

#include "core/store/change_codec.h"
#include "core/store/events.h"

static uint64_t earliest_end_ns(const struct mp_filter *filter)
{
    const struct mp_range *ranges = filter->ranges;
    return MAX(ranges[MP_ALLOCATION_ALLOC_NS].min,
               MAX(ranges[MP_ALLOCATION_FREE_NS].min, ranges[MP_ALLOCATION_END_NS].min));
}

/* Whether a survivor of the block can have a free_ns in the range, judged without unpacking anything. */
static bool survivors_can_match(struct mp_events *events, int64_t block, struct mp_range free_ns)
{
    sqlite3_stmt *query =
        MP_BIND(&events->statements,
                "SELECT EXISTS (SELECT 1 FROM change_chunks WHERE block = ?1 AND kind = ?2"
                "               AND last_ns >= ?3 AND first_ns <= ?4)"
                " OR ?5 AND (SELECT max(thinned) OR total(survivor_count) >"
                "                   (SELECT total(count) FROM change_chunks WHERE block = ?1 AND kind = ?2)"
                "            FROM allocation_chunks WHERE first_id >= ?1 * ?6 AND first_id < (?1 + 1) * ?6)",
                block, MP_FILED_FREED, mp_sql_bound(free_ns.min), mp_sql_bound(free_ns.max),
                free_ns.max >= MP_NEVER_NS, MP_BLOCK_ROWS);
    return mp_statements_run(&events->statements, query);
}

static void find(struct mp_events *events, const struct mp_filter *filter, GArray *candidates)
{
    struct mp_range free_ns = {earliest_end_ns(filter), filter->ranges[MP_ALLOCATION_FREE_NS].max};
    sqlite3_stmt *chunks =
        MP_BIND(&events->statements,
                "SELECT rowid, first_id, survivor_count, last_free_ns >= ?1, count FROM allocation_chunks"
                " WHERE first_ns <= ?2 AND first_id >= ?3 AND last_id >= ?4 AND first_id <= ?5"
                " AND last_ns >= ?6 AND first_ns <= ?7 AND max_size >= ?8 AND min_size <= ?9"
                " AND max_zone_id >= ?10 AND (min_zone_id <= ?11 OR ?10 = 0)"
                " AND max_frame >= ?12 AND min_frame <= ?13 ORDER BY first_id",
                mp_sql_bound(free_ns.min), mp_sql_bound(free_ns.max),
                mp_sql_bound(filter->ranges[MP_ALLOCATION_ID].min / MP_BLOCK_ROWS * MP_BLOCK_ROWS),
                MP_BOUNDS(filter, MP_ALLOCATION_ID), MP_BOUNDS(filter, MP_ALLOCATION_ALLOC_NS),
                MP_BOUNDS(filter, MP_ALLOCATION_SIZE), MP_BOUNDS(filter, MP_ALLOCATION_ZONE_ID),
                MP_BOUNDS(filter, MP_ALLOCATION_FRAME));

    int64_t judged_block = -1;
    bool block_can_match = false;
    while (mp_statements_step(&events->statements, chunks)) {
        bool survivors_only = !sqlite3_column_int(chunks, 3);
        struct mp_candidate candidate = {sqlite3_column_int64(chunks, 0), survivors_only,
                                         sqlite3_column_int64(chunks, survivors_only ? 2 : 4)};
        if (survivors_only) {
            if (candidate.rows == 0)
                continue;
            int64_t block = sqlite3_column_int64(chunks, 1) / MP_BLOCK_ROWS;
            if (block != judged_block)
                block_can_match = survivors_can_match(events, block, free_ns);
            judged_block = block;
            if (!block_can_match)
                continue;
        }
        g_array_append_val(candidates, candidate);
    }
}

/* A chunk that fills its block is the only one to ask, and its survivors are often few. */
static void clear_slots(struct mp_loaded_chunk *asker, uint64_t *by_slot)
{
    const struct mp_allocation_chunk *chunk = &asker->allocations;
    if (!asker->fills_block || chunk->parts[MP_SURVIVORS].rows > MP_BLOCK_ROWS / 8) {
        memset(by_slot, 0, MP_BLOCK_ROWS * sizeof *by_slot);
        return;
    }
    const uint64_t *ids = mp_chunk_column(&asker->chunk, MP_ALLOCATION_ID);
    for (uint32_t i = 0, count = chunk->parts[MP_SURVIVORS].rows; i < count; i++)
        by_slot[ids[chunk->positions[MP_SURVIVORS][i]] % MP_BLOCK_ROWS] = 0;
}

static bool decode_changes(struct mp_chunk *chunk, int column, uint64_t *by_slot)
{
    struct mp_block_changes *changes = (struct mp_block_changes *)chunk;
    struct mp_statements *statements = &changes->asker->events->statements;
    int kind = column == MP_ALLOCATION_ACCOUNT_ID ? MP_FILED_MOVED
               : column == MP_ALLOCATION_VERDICT  ? MP_FILED_VERDICT
                                                  : MP_FILED_FREED;
    enum mp_change_field field = column == MP_ALLOCATION_FREE_NS ? MP_CHANGE_TIME_NS : MP_CHANGE_VALUE;

    sqlite3_stmt *blobs =
        MP_BIND(statements, "SELECT data FROM change_chunks WHERE block = ? AND kind = ? ORDER BY first_ns",
                changes->block, kind);
    bool valid = true;
    while (valid && mp_statements_step(statements, blobs)) {
        if (!changes->has_any[column])
            clear_slots(changes->asker, by_slot);
        changes->has_any[column] = true;
        const uint8_t *data = sqlite3_column_blob(blobs, 0);
        valid = data && mp_unpack_changes(chunk->unpacker,
                                          (struct mp_input){data, data + sqlite3_column_bytes(blobs, 0)},
                                          field, by_slot);
    }
    sqlite3_reset(blobs);
    return valid && !statements->error;
}

static bool apply_changes(struct mp_loaded_chunk *loaded, int column, uint64_t *values)
{
    const struct mp_allocation_chunk *chunk = &loaded->allocations;
    if (chunk->parts[MP_SURVIVORS].rows == 0)
        return true;
    struct mp_block_changes *changes = &loaded->events->changes;
    int64_t block = chunk->first_id / MP_BLOCK_ROWS;
    if (!changes->chunk.decode || changes->block != block || changes->chunk.damaged) {
        mp_chunk_clear(&changes->chunk);
        *changes = (struct mp_block_changes){
            .chunk = {.unpacker = loaded->events->unpacker, .rows = MP_BLOCK_ROWS, .decode = decode_changes},
            .block = block,
        };
    }
    changes->asker = loaded;
    const uint64_t *by_slot = mp_chunk_column(&changes->chunk, column);
    if (changes->has_any[column]) {
        const uint64_t *ids = mp_chunk_column(&loaded->chunk, MP_ALLOCATION_ID);
        const uint32_t *rows = chunk->positions[MP_SURVIVORS];
        for (uint32_t i = 0, count = chunk->parts[MP_SURVIVORS].rows; i < count; i++) {
            uint64_t changed = by_slot[ids[rows[i]] % MP_BLOCK_ROWS], unchanged = values[rows[i]];
            values[rows[i]] = changed ? changed : unchanged;
        }
    }
    return !changes->chunk.damaged;
}

/* The last process to end takes its blocks to the end of the capture, and beyond. */
static GHashTable *read_thread_ends(struct mp_statements *statements)
{
    GHashTable *ends = g_hash_table_new(NULL, NULL);
    sqlite3_stmt *threads =
        mp_statements_bind(statements,
                           "SELECT t.id, p.end_ns + 1 FROM threads t JOIN processes p ON p.id = t.process_id"
                           " WHERE p.end_ns < (SELECT max(coalesce(end_ns, 9e18)) FROM processes)",
                           NULL, 0);
    while (mp_statements_step(statements, threads))
        g_hash_table_insert(ends, GSIZE_TO_POINTER(sqlite3_column_int64(threads, 0)),
                            GSIZE_TO_POINTER(sqlite3_column_int64(threads, 1)));
    if (statements->error)
        g_clear_pointer(&ends, g_hash_table_destroy);
    return ends;
}

static bool apply_process_ends(struct mp_loaded_chunk *loaded, uint64_t *end_ns)
{
    struct mp_events *events = loaded->events;
    if (!events->thread_ends)
        events->thread_ends = read_thread_ends(&events->statements);
    if (!events->thread_ends)
        return false;
    if (g_hash_table_size(events->thread_ends) == 0)
        return true;

    const uint64_t *threads = mp_chunk_column(&loaded->chunk, MP_ALLOCATION_THREAD_ID);
    for (uint32_t row = 0; row < loaded->chunk.rows; row++) {
        if (end_ns[row] != MP_NEVER_NS)
            continue;
        void *gone_ns = g_hash_table_lookup(events->thread_ends, GSIZE_TO_POINTER(threads[row]));
        if (gone_ns)
            end_ns[row] = GPOINTER_TO_SIZE(gone_ns);
    }
    return true;
}

/* What can happen to a survivor after its chunk was written. */
enum {
    CHANGING_COLUMNS = 1 << MP_ALLOCATION_FREE_NS | 1 << MP_ALLOCATION_FREE_THREAD_ID |
                       1 << MP_ALLOCATION_ACCOUNT_ID | 1 << MP_ALLOCATION_VERDICT,
};

static bool decode(struct mp_chunk *chunk, int column, uint64_t *values)
{
    struct mp_loaded_chunk *loaded = (struct mp_loaded_chunk *)chunk;
    if (!mp_allocation_chunk_decode(chunk, column, values))
        return false;
    if (CHANGING_COLUMNS >> column & 1)
        return apply_changes(loaded, column, values);
    return column != MP_ALLOCATION_END_NS || apply_process_ends(loaded, values);
}

static bool load(struct mp_loaded_chunk *loaded, struct mp_unpacker *unpacker)
{
    struct mp_events *events = loaded->events;
    sqlite3_stmt *row =
        MP_BIND(&events->statements,
                "SELECT first_id, survivors, CASE WHEN NOT ?1 THEN freed END, count, first_ns,"
                " last_ns FROM allocation_chunks WHERE rowid = ?2",
                loaded->key.survivors_only, loaded->key.rowid);
    if (!mp_statements_step(&events->statements, row))
        return false;
    uint64_t first_id = sqlite3_column_int64(row, 0);
    struct mp_input survivors = mp_copy_blob(row, 1, &loaded->blobs[MP_SURVIVORS]);
    struct mp_input freed = mp_copy_blob(row, 2, &loaded->blobs[MP_FREED]);
    loaded->fills_block = sqlite3_column_int64(row, 3) == MP_BLOCK_ROWS;
    struct mp_range alloc_ns = {sqlite3_column_int64(row, 4), sqlite3_column_int64(row, 5)};
    sqlite3_reset(row);
    bool valid = mp_allocation_chunk_open(&loaded->allocations, unpacker, first_id, survivors, freed);
    loaded->chunk.decode = decode;
    loaded->chunk.columns[MP_ALLOCATION_ID].known =
        (struct mp_range){first_id, first_id | (MP_BLOCK_ROWS - 1)};
    loaded->chunk.columns[MP_ALLOCATION_ALLOC_NS].known = alloc_ns;
    return valid && loaded->chunk.rows == loaded->key.rows;
}

static void close_chunk(struct mp_loaded_chunk *loaded)
{
    mp_allocation_chunk_close(&loaded->allocations);
}

const struct mp_source mp_allocation_source = {find, load, close_chunk, earliest_end_ns,
                                               CHANGING_COLUMNS | 1 << MP_ALLOCATION_END_NS};
