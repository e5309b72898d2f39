#include "core/store/zone_codec.h"

#include <string.h>

#include "core/store/hot.h"

/* The packed columns stand in the places of the chunk's. START_NS stays empty: it follows from two others. */
static const struct mp_part_layout layout = {
    MP_ZONE_COLUMNS,
    {[MP_ZONE_END_NS] = MP_COLUMN_NOISE,
     [MP_ZONE_DURATION_NS] = MP_COLUMN_NOISE,
     [MP_ZONE_SELF_NS] = MP_COLUMN_NOISE},
};

/* A zone mostly has the same parent as the last zone at its depth. Depths share this many memories of it. */
enum { DEPTH_SLOTS = 64 };

struct history {
    uint64_t id, end_ticks, frame;
    uint64_t parent_ids[DEPTH_SLOTS];
};

MP_HOT static void put_rows(struct mp_part_builder *part, const struct mp_zone_row *restrict rows,
                            uint32_t count, struct history *restrict history,
                            struct mp_zone_summary *restrict summary)
{
    for (size_t i = 0; i < count; i++) {
        const struct mp_zone_row *row = &rows[i];
        mp_prefetch_ahead(row);
        uint64_t end_ns = row->start_ns + row->duration_ns, end_ticks = mp_ticks(end_ns);
        mp_put(part, MP_ZONE_ID, i, mp_delta(&history->id, row->id));
        mp_put(part, MP_ZONE_PARENT_ID, i,
               mp_delta(&history->parent_ids[row->depth % DEPTH_SLOTS], row->parent_id));
        mp_put(part, MP_ZONE_END_NS, i, end_ticks - history->end_ticks);
        history->end_ticks = end_ticks;
        mp_put_any(part, MP_ZONE_DURATION_NS, i, mp_ticks(row->duration_ns));
        mp_put(part, MP_ZONE_SELF_NS, i, row->self_ns == row->duration_ns ? 0 : mp_ticks(row->self_ns) + 1);
        mp_put(part, MP_ZONE_FRAME, i, mp_delta(&history->frame, row->frame));
        mp_put(part, MP_ZONE_PLACE_ID, i, row->place_id);
        mp_put(part, MP_ZONE_DEPTH, i, row->depth);
        if (row->alloc_count | row->alloc_bytes) {
            mp_put(part, MP_ZONE_ALLOC_COUNT, i, row->alloc_count);
            mp_put(part, MP_ZONE_ALLOC_BYTES, i, row->alloc_bytes);
        }
        if (row->value | row->flags | row->color | row->name_bytes | row->text_bytes) {
            mp_put(part, MP_ZONE_VALUE, i, row->value);
            mp_put(part, MP_ZONE_FLAGS, i, row->flags);
            mp_put(part, MP_ZONE_COLOR, i, row->color);
            mp_put(part, MP_ZONE_NAME_END, i, row->name_bytes);
            mp_put(part, MP_ZONE_TEXT_END, i, row->text_bytes);
        }

        mp_range_widen(&summary->id, row->id);
        mp_range_widen(&summary->parent_id, row->parent_id);
        mp_range_widen(&summary->start_ns, row->start_ns);
        mp_range_widen(&summary->end_ns, end_ns);
        mp_range_widen(&summary->frame, row->frame);
        summary->max_duration_ns = MAX(summary->max_duration_ns, row->duration_ns);
    }
}

struct mp_zone_summary mp_pack_zones(struct mp_packer *packer, const struct mp_zone_batch *batch,
                                     GByteArray *out)
{
    const struct mp_range empty = MP_EMPTY_RANGE;
    struct mp_zone_summary summary = {empty, empty, empty, empty, empty, 0};
    struct history history = {0};
    struct mp_part_builder *part = mp_packer_begin(packer, 0, &layout);
    /* Most rows have nothing for these. */
    static const int sparse[] = {MP_ZONE_START_NS, MP_ZONE_ALLOC_COUNT, MP_ZONE_ALLOC_BYTES,
                                 MP_ZONE_VALUE,    MP_ZONE_FLAGS,       MP_ZONE_COLOR,
                                 MP_ZONE_NAME_END, MP_ZONE_TEXT_END};
    for (size_t i = 0; i < G_N_ELEMENTS(sparse); i++)
        memset(part->heads[sparse[i]], 0, batch->count);
    put_rows(part, batch->rows, batch->count, &history, &summary);
    mp_packer_append_part(packer, part, &layout, batch->count, out);
    mp_packer_append_bytes(packer, batch->text, batch->text_bytes, out);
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

static void restore_self_times(struct mp_chunk *chunk, uint64_t *values)
{
    const uint64_t *durations = mp_chunk_column(chunk, MP_ZONE_DURATION_NS);
    for (uint32_t i = 0; i < chunk->rows; i++)
        values[i] = values[i] ? mp_ticks_to_ns(values[i] - 1) : durations[i];
}

/* Turns the lengths of names or texts into their ends. A row's name comes first, then its text. */
static bool restore_text_ends(struct mp_zone_chunk *chunk, int column, uint64_t *values)
{
    struct mp_unpacker *unpacker = chunk->chunk.unpacker;
    bool names = column == MP_ZONE_NAME_END;
    uint64_t *others = mp_unpacker_borrow(unpacker);
    bool valid =
        mp_unpack_column(unpacker, &chunk->part, names ? MP_ZONE_TEXT_END : MP_ZONE_NAME_END, others);
    uint64_t end = 0;
    for (uint32_t i = 0; valid && i < chunk->part.rows; i++) {
        end += values[i] + others[i];
        values[i] = names ? end - others[i] : end;
    }
    mp_unpacker_return(unpacker, others);
    return valid;
}

static bool decode(struct mp_chunk *base, int column, uint64_t *values)
{
    struct mp_zone_chunk *chunk = (struct mp_zone_chunk *)base;
    if (!mp_unpack_column(base->unpacker, &chunk->part, column, values))
        return false;
    uint64_t previous = 0;
    switch (column) {
    case MP_ZONE_ID:
    case MP_ZONE_FRAME:
        for (uint32_t i = 0; i < base->rows; i++)
            values[i] = mp_undelta(&previous, values[i]);
        return true;
    case MP_ZONE_END_NS:
        for (uint32_t i = 0; i < base->rows; i++) {
            previous += values[i];
            values[i] = mp_ticks_to_ns(previous);
        }
        return true;
    case MP_ZONE_DURATION_NS:
        for (uint32_t i = 0; i < base->rows; i++)
            values[i] = mp_ticks_to_ns(values[i]);
        return true;
    case MP_ZONE_PARENT_ID:
        restore_parents(base, values);
        return true;
    case MP_ZONE_START_NS:
        restore_starts(base, values);
        return true;
    case MP_ZONE_SELF_NS:
        restore_self_times(base, values);
        return true;
    case MP_ZONE_NAME_END:
    case MP_ZONE_TEXT_END:
        return restore_text_ends(chunk, column, values);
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
    const uint64_t *name_ends = mp_chunk_column(&chunk->chunk, MP_ZONE_NAME_END);
    const uint64_t *text_ends = mp_chunk_column(&chunk->chunk, MP_ZONE_TEXT_END);
    uint64_t row_start = row > 0 ? text_ends[row - 1] : 0;
    uint64_t start = column == MP_ZONE_NAME_END ? row_start : name_ends[row];
    uint64_t end = column == MP_ZONE_NAME_END ? name_ends[row] : text_ends[row];
    if (start > end || end > chunk->text_bytes) {
        chunk->chunk.damaged = true;
        return none;
    }
    return (struct mp_text){.bytes = chunk->text + start, .length = end - start};
}
