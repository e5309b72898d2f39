#include "core/store/zone_codec.h"

#include <string.h>

#include "core/store/hot.h"

/*
 * The packed columns are numbered as the chunk's, with the rests before those of fibers. START_NS follows
 * from two others, so its column only says, by not being empty, that the rows are dense.
 */
enum { PACKED_IS_DENSE = MP_ZONE_START_NS };
enum { PACKED_END_REST = MP_ZONE_TEXT_END + 1, PACKED_DURATION_REST, PACKED_SELF_REST };
enum { RESTS = 3, PACKED_COLUMNS = MP_ZONE_COLUMNS + RESTS };

static int packed(int column)
{
    return column > MP_ZONE_TEXT_END ? column + RESTS : column;
}

static const struct mp_part_layout layout = {
    PACKED_COLUMNS,
    PACKED_SELF_REST + 1,
    {[MP_ZONE_END_NS] = MP_COLUMN_NOISE,
     [MP_ZONE_DURATION_NS] = MP_COLUMN_NOISE,
     [MP_ZONE_SELF_NS] = MP_COLUMN_NOISE},
};

/* A zone mostly has the same parent as the last zone at its depth. Depths share this many memories of it. */
enum { DEPTH_SLOTS = 64 };

/*
 * Where zones follow each other more closely than this, many events share a step of the grid, and the rests
 * would cost as much again as the times. Those are then packed as whole nanoseconds.
 */
enum { DENSE_NS = 4 * MP_TIME_GRID_NS };

/* What is carried from row to row. */
struct packing_state {
    uint64_t id, end_steps, parent_ids[DEPTH_SLOTS];
    struct mp_zone_summary summary;
};

static inline void put_tree(struct mp_part_builder *part, const struct mp_zone_row *rows, size_t first,
                            size_t end, struct packing_state *state)
{
    uint64_t id = state->id;
    struct mp_range ids = state->summary.id, parent_ids = state->summary.parent_id;
    for (size_t i = first; i < end; i++) {
        const struct mp_zone_row row = rows[i];
        mp_prefetch_ahead(&rows[i]);
        mp_put(part, MP_ZONE_ID, i, mp_delta(&id, row.id));
        mp_put(part, MP_ZONE_PARENT_ID, i,
               mp_delta(&state->parent_ids[row.depth % DEPTH_SLOTS], row.parent_id));
        mp_put(part, MP_ZONE_NODE_ID, i, row.node_id);
        mp_put(part, MP_ZONE_DEPTH, i, row.depth);
        mp_range_widen(&ids, row.id);
        mp_range_widen(&parent_ids, row.parent_id);
    }
    state->id = id;
    state->summary.id = ids;
    state->summary.parent_id = parent_ids;
}

static inline uint64_t put_steps(struct mp_part_builder *part, int rest_column, size_t row, uint64_t ns,
                                 unsigned step_ns)
{
    return step_ns == 1 ? ns : mp_put_rest(part, rest_column, row, ns, step_ns);
}

static inline void put_times(struct mp_part_builder *part, const struct mp_zone_row *rows, size_t first,
                             size_t end, struct packing_state *state, unsigned step_ns)
{
    uint64_t last_end_steps = state->end_steps, max_duration_ns = state->summary.max_duration_ns;
    struct mp_range starts = state->summary.start_ns;
    for (size_t i = first; i < end; i++) {
        const struct mp_zone_row row = rows[i];
        uint64_t end_steps = put_steps(part, PACKED_END_REST, i, row.start_ns + row.duration_ns, step_ns);
        uint64_t self_code = row.self_ns == row.duration_ns ? 0 : row.self_ns + step_ns;
        mp_put(part, MP_ZONE_END_NS, i, end_steps - last_end_steps);
        mp_put(part, MP_ZONE_DURATION_NS, i,
               put_steps(part, PACKED_DURATION_REST, i, row.duration_ns, step_ns));
        mp_put(part, MP_ZONE_SELF_NS, i, put_steps(part, PACKED_SELF_REST, i, self_code, step_ns));
        last_end_steps = end_steps;
        mp_range_widen(&starts, row.start_ns);
        max_duration_ns = MAX(max_duration_ns, row.duration_ns);
    }
    state->end_steps = last_end_steps;
    state->summary.start_ns = starts;
    state->summary.max_duration_ns = max_duration_ns;
}

/* Two loops over a few rows each fit the registers, which one loop does not. */
MP_HOT static void put_rows(struct mp_part_builder *part, const struct mp_zone_row *rows, size_t count,
                            struct mp_zone_summary *summary)
{
    enum { GROUP_ROWS = 64 };
    struct packing_state state = {.summary = *summary};
    bool is_dense = count >= GROUP_ROWS && summary->end_ns.max - summary->end_ns.min < DENSE_NS * count;
    part->heads[PACKED_IS_DENSE][0] = is_dense;
    for (int column = PACKED_END_REST; is_dense && column <= PACKED_SELF_REST; column++)
        memset(part->heads[column], 0, count);
    for (size_t first = 0; first < count; first += GROUP_ROWS) {
        size_t end = MIN(first + GROUP_ROWS, count);
        put_tree(part, rows, first, end, &state);
        if (is_dense)
            put_times(part, rows, first, end, &state, 1);
        else
            put_times(part, rows, first, end, &state, MP_TIME_GRID_NS);
    }
    *summary = state.summary;
}

/* Gives the range of the frames. */
static struct mp_range put_details(struct mp_part_builder *part, const struct mp_zone_batch *batch)
{
    static const int columns[] = {MP_ZONE_START_NS,       MP_ZONE_FRAME,    MP_ZONE_ALLOC_COUNT,
                                  MP_ZONE_ALLOC_BYTES,    MP_ZONE_VALUE,    MP_ZONE_FLAGS,
                                  MP_ZONE_COLOR,          MP_ZONE_NAME_END, MP_ZONE_TEXT_END,
                                  MP_ZONE_FIBER_NAME_END, MP_ZONE_FIBER_ID, MP_ZONE_SUSPENDED_NS};
    for (size_t i = 0; i < G_N_ELEMENTS(columns); i++)
        memset(part->heads[packed(columns[i])], 0, batch->count);
    uint64_t frame = 0,
             first_frame = batch->details_count && batch->details[0].row == 0 ? batch->details[0].frame : 0;
    struct mp_range frames = {first_frame, first_frame};
    for (size_t i = 0; i < batch->details_count; i++) {
        const struct mp_zone_details details = batch->details[i];
        mp_put(part, MP_ZONE_FRAME, details.row, mp_delta(&frame, details.frame));
        mp_put(part, MP_ZONE_ALLOC_COUNT, details.row, details.alloc_count);
        mp_put(part, MP_ZONE_ALLOC_BYTES, details.row, details.alloc_bytes);
        mp_put(part, MP_ZONE_VALUE, details.row, details.value);
        mp_put(part, MP_ZONE_FLAGS, details.row, details.flags);
        mp_put(part, MP_ZONE_COLOR, details.row, details.color);
        mp_put(part, MP_ZONE_NAME_END, details.row, details.name_bytes);
        mp_put(part, MP_ZONE_TEXT_END, details.row, details.text_bytes);
        mp_put(part, packed(MP_ZONE_FIBER_NAME_END), details.row, details.fiber_name_bytes);
        mp_put(part, packed(MP_ZONE_FIBER_ID), details.row, details.fiber_id);
        mp_put(part, packed(MP_ZONE_SUSPENDED_NS), details.row, details.suspended_ns);
        mp_range_widen(&frames, frame);
    }
    return frames;
}

struct mp_zone_summary mp_pack_zones(struct mp_packer *packer, const struct mp_zone_batch *batch,
                                     GByteArray *out)
{
    const struct mp_zone_row *first = batch->rows, *last = first + batch->count - 1;
    struct mp_part_builder *part = mp_packer_begin(packer, 0, &layout);
    struct mp_zone_summary summary = {
        .id = MP_EMPTY_RANGE,
        .parent_id = MP_EMPTY_RANGE,
        .start_ns = MP_EMPTY_RANGE,
        .end_ns = {first->start_ns + first->duration_ns, last->start_ns + last->duration_ns},
        .frame = put_details(part, batch),
    };
    put_rows(part, batch->rows, batch->count, &summary);
    mp_packer_append_part(packer, part, &layout, batch->count, out);
    mp_packer_append_bytes(packer, MP_COLUMN_PATTERNS, batch->text, batch->text_bytes, out);
    return summary;
}

static void restore_parents(struct mp_chunk *chunk, uint64_t *values)
{
    const uint64_t *depths = mp_chunk_column(chunk, MP_ZONE_DEPTH);
    uint64_t parent_ids[DEPTH_SLOTS] = {0};
    for (uint32_t i = 0; i < chunk->rows; i++)
        values[i] = mp_undelta(&parent_ids[depths[i] % DEPTH_SLOTS], values[i]);
}

static void restore_starts(struct mp_chunk *chunk, uint64_t *values)
{
    const uint64_t *ends = mp_chunk_column(chunk, MP_ZONE_END_NS);
    const uint64_t *durations = mp_chunk_column(chunk, MP_ZONE_DURATION_NS);
    for (uint32_t i = 0; i < chunk->rows; i++)
        values[i] = ends[i] - durations[i];
}

static void restore_self_times(struct mp_chunk *chunk, uint64_t step_ns, uint64_t *values)
{
    const uint64_t *durations = mp_chunk_column(chunk, MP_ZONE_DURATION_NS);
    for (uint32_t i = 0; i < chunk->rows; i++)
        values[i] = values[i] ? (values[i] - 1) * step_ns : durations[i];
}

/* Turns the lengths of one of a row's three texts into their ends. */
static bool restore_text_ends(struct mp_zone_chunk *chunk, int column, uint64_t *values)
{
    struct mp_unpacker *unpacker = chunk->chunk.unpacker;
    uint64_t *lengths = mp_unpacker_borrow(unpacker);
    bool valid = true;
    memset(values, 0, chunk->part.rows * sizeof *values);
    for (int text = MP_ZONE_NAME_END; valid && text <= MP_ZONE_FIBER_NAME_END; text++) {
        valid = mp_unpack_column(unpacker, &chunk->part, packed(text), lengths);
        for (uint64_t i = 0, sum = 0; valid && i < chunk->part.rows; sum += lengths[i++])
            values[i] += text <= column ? sum + lengths[i] : sum;
    }
    mp_unpacker_return(unpacker, lengths);
    return valid;
}

static bool decode(struct mp_chunk *base, int column, uint64_t *values)
{
    struct mp_zone_chunk *chunk = (struct mp_zone_chunk *)base;
    if (column >= MP_ZONE_NAME_END && column <= MP_ZONE_FIBER_NAME_END)
        return restore_text_ends(chunk, column, values);
    if (!mp_unpack_column(base->unpacker, &chunk->part, packed(column), values))
        return false;
    uint64_t previous = 0, step_ns = chunk->part.columns[PACKED_IS_DENSE].heads.size ? 1 : MP_TIME_GRID_NS;
    switch (column) {
    case MP_ZONE_ID:
    case MP_ZONE_FRAME:
        for (uint32_t i = 0; i < base->rows; i++)
            values[i] = mp_undelta(&previous, values[i]);
        return true;
    case MP_ZONE_END_NS:
        for (uint32_t i = 0; i < base->rows; i++)
            values[i] = (previous += values[i]) * step_ns;
        return mp_unpack_rests(base->unpacker, &chunk->part, PACKED_END_REST, NULL, values);
    case MP_ZONE_DURATION_NS:
        for (uint32_t i = 0; i < base->rows; i++)
            values[i] *= step_ns;
        return mp_unpack_rests(base->unpacker, &chunk->part, PACKED_DURATION_REST, NULL, values);
    case MP_ZONE_PARENT_ID:
        restore_parents(base, values);
        return true;
    case MP_ZONE_START_NS:
        restore_starts(base, values);
        return true;
    case MP_ZONE_SELF_NS:
        restore_self_times(base, step_ns, values);
        return mp_unpack_rests(base->unpacker, &chunk->part, PACKED_SELF_REST, NULL, values);
    default:
        return true;
    }
}

bool mp_zone_chunk_open(struct mp_zone_chunk *chunk, struct mp_unpacker *unpacker, struct mp_input input)
{
    *chunk = (struct mp_zone_chunk){.chunk = {.unpacker = unpacker, .decode = decode}};
    if (!mp_part_parse(&chunk->part, &layout, &input) || !mp_stream_parse(&chunk->packed_text, &input))
        return false;
    chunk->chunk.rows = chunk->part.rows;
    /* Without suspensions, leaving them out needs no look at the rows. */
    if (chunk->part.columns[packed(MP_ZONE_SUSPENDED_NS)].heads.size == 0)
        chunk->chunk.columns[MP_ZONE_NODE_ID].known = (struct mp_range){1, UINT64_MAX};
    return true;
}

void mp_zone_chunk_close(struct mp_zone_chunk *chunk)
{
    mp_chunk_clear(&chunk->chunk);
    g_free(chunk->text);
}

struct mp_text mp_zone_chunk_text(struct mp_zone_chunk *chunk, int column, uint32_t row)
{
    const struct mp_text none = {.bytes = ""};
    if (chunk->packed_text.size == 0)
        return none;
    if (!chunk->text) {
        chunk->text = g_malloc(MP_ZONE_TEXT_BYTES);
        if (!mp_unpack_stream(chunk->chunk.unpacker, &chunk->packed_text, chunk->text, MP_ZONE_TEXT_BYTES,
                              &chunk->text_bytes)) {
            chunk->text_bytes = 0;
            chunk->chunk.damaged = true;
        }
    }
    uint64_t end = mp_chunk_column(&chunk->chunk, column)[row], start = 0;
    if (column != MP_ZONE_NAME_END)
        start = mp_chunk_column(&chunk->chunk, column - 1)[row];
    else if (row > 0)
        start = mp_chunk_column(&chunk->chunk, MP_ZONE_FIBER_NAME_END)[row - 1];
    if (start > end || end > chunk->text_bytes) {
        chunk->chunk.damaged = true;
        return none;
    }
    return (struct mp_text){.bytes = chunk->text + start, .length = end - start};
}
