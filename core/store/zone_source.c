#include "core/store/events.h"

static uint64_t earliest_end_ns(const struct mp_filter *filter)
{
    return MAX(filter->ranges[MP_ZONE_START_NS].min, filter->ranges[MP_ZONE_END_NS].min);
}

static void find(struct mp_events *events, const struct mp_filter *filter, GArray *candidates)
{
    sqlite3_stmt *chunks = MP_BIND(
        &events->statements,
        "SELECT rowid, count FROM zone_chunks WHERE max_id >= ? AND min_id <= ?"
        " AND max_parent_id >= ? AND min_parent_id <= ? AND last_start_ns >= ? AND first_start_ns <= ?"
        " AND last_end_ns >= ? AND first_end_ns <= ? AND max_frame >= ? AND min_frame <= ?"
        " AND max_duration_ns >= ? ORDER BY first_end_ns",
        MP_BOUNDS(filter, MP_ZONE_ID), MP_BOUNDS(filter, MP_ZONE_PARENT_ID),
        MP_BOUNDS(filter, MP_ZONE_START_NS), MP_BOUNDS(filter, MP_ZONE_END_NS),
        MP_BOUNDS(filter, MP_ZONE_FRAME),
        mp_sql_bound(MAX(filter->ranges[MP_ZONE_DURATION_NS].min, filter->ranges[MP_ZONE_SELF_NS].min)));
    while (mp_statements_step(&events->statements, chunks)) {
        struct mp_candidate candidate = {.rowid = sqlite3_column_int64(chunks, 0),
                                         .rows = sqlite3_column_int64(chunks, 1)};
        g_array_append_val(candidates, candidate);
    }
}

static bool load(struct mp_loaded_chunk *loaded, struct mp_unpacker *unpacker)
{
    struct mp_events *events = loaded->events;
    sqlite3_stmt *row =
        MP_BIND(&events->statements,
                "SELECT data, first_end_ns, last_end_ns FROM zone_chunks WHERE rowid = ?", loaded->key.rowid);
    if (!mp_statements_step(&events->statements, row))
        return false;
    struct mp_input data = mp_copy_blob(row, 0, &loaded->blobs[0]);
    struct mp_range end_ns = {sqlite3_column_int64(row, 1), sqlite3_column_int64(row, 2)};
    sqlite3_reset(row);
    bool valid = mp_zone_chunk_open(&loaded->zones, unpacker, data);
    loaded->chunk.columns[MP_ZONE_END_NS].known = end_ns;
    return valid;
}

static void close_chunk(struct mp_loaded_chunk *loaded)
{
    mp_zone_chunk_close(&loaded->zones);
}

const struct mp_source mp_zone_source = {find, load, close_chunk, earliest_end_ns, 0};
