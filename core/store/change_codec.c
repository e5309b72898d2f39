/* Each field is packed as its difference from the row before, but for MP_CHANGE_EXTRA. */
#include "core/store/change_codec.h"

#include "core/store/hot.h"

static const struct mp_part_layout layout = {
    MP_CHANGE_FIELDS, MP_CHANGE_TIME_REST + 1, {[MP_CHANGE_TIME_NS] = MP_COLUMN_NOISE}};

/* What the rows so far lead us to expect. */
struct history {
    uint64_t previous[MP_CHANGE_FIELDS];
    uint32_t context;
};

static void put_difference(struct mp_part_builder *part, struct history *history, int field, size_t row,
                           uint64_t value)
{
    mp_put(part, field, row, mp_delta(&history->previous[field], value));
}

/* The thread goes in `thread_field`. */
static void put_context(struct mp_part_builder *part, struct history *history, size_t row, int thread_field,
                        const struct mp_context_row *contexts, uint32_t index)
{
    if (G_LIKELY(index == history->context))
        return;
    history->context = index;
    const struct mp_context_row *context = &contexts[index];
    put_difference(part, history, thread_field, row, context->thread_id);
    put_difference(part, history, MP_CHANGE_FRAME_PLUS_1, row, context->frame + 1);
    put_difference(part, history, MP_CHANGE_ZONE_ID, row, context->zone_id);
    put_difference(part, history, MP_CHANGE_ZONE_NODE_ID, row, context->zone_node_id);
}

MP_HOT struct mp_range mp_pack_changes(struct mp_packer *packer, const struct mp_change_row *changes,
                                       const struct mp_context_row *contexts, const uint32_t *picked,
                                       uint32_t count, GByteArray *out)
{
    struct mp_part_builder *part = mp_packer_begin(packer, 0, &layout);
    memset(part->heads[MP_CHANGE_VALUE], 0, count);
    for (int field = MP_CHANGE_EXTRA; field < MP_CHANGE_FIELDS; field++)
        memset(part->heads[field], 0, count);

    struct mp_range times = MP_EMPTY_RANGE;
    struct history history = {.context = MP_CONTEXT_ROWS};
    uint64_t slot = 0, previous_ticks = 0;
    for (size_t i = 0; i < count; i++) {
        const struct mp_change_row change = changes[picked[i]];
        uint64_t ticks = mp_put_rest(part, MP_CHANGE_TIME_REST, i, change.time_ns, MP_TIME_GRID_NS);
        mp_put(part, MP_CHANGE_TIME_NS, i, ticks - previous_ticks);
        previous_ticks = ticks;
        mp_range_widen(&times, change.time_ns);
        mp_put_any(part, MP_CHANGE_SLOT, i, mp_delta(&slot, change.allocation_id % MP_PARTITION_IDS));
        if (G_LIKELY(change.kind == MP_CHANGE_FREE)) {
            if (G_UNLIKELY(change.value))
                mp_put_any(part, MP_CHANGE_EXTRA, i, change.value);
            put_context(part, &history, i, MP_CHANGE_VALUE, contexts, change.context);
        } else {
            bool is_verdict = change.kind == MP_CHANGE_VERDICT;
            put_difference(part, &history, MP_CHANGE_VALUE, i, is_verdict ? change.detail : change.value);
            mp_put(part, MP_CHANGE_EXTRA, i, is_verdict ? change.value : change.detail);
            if (change.kind == MP_CHANGE_MOVE)
                put_context(part, &history, i, MP_CHANGE_MOVER_THREAD_ID, contexts, change.context);
        }
    }
    mp_packer_append_part(packer, part, &layout, count, out);
    return times;
}

bool mp_parse_changes(struct mp_part *part, struct mp_input input)
{
    return mp_part_parse(part, &layout, &input);
}

bool mp_unpack_changes(struct mp_unpacker *unpacker, const struct mp_part *part, enum mp_change_field field,
                       uint64_t *values)
{
    if (!mp_unpack_column(unpacker, part, field, values))
        return false;
    uint64_t previous = 0;
    uint32_t rows = part->rows;
    switch (field) {
    case MP_CHANGE_TIME_NS:
        for (uint32_t i = 0; i < rows; i++)
            values[i] = (previous += values[i]) * MP_TIME_GRID_NS;
        return mp_unpack_rests(unpacker, part, MP_CHANGE_TIME_REST, NULL, values);
    case MP_CHANGE_SLOT:
        for (uint32_t i = 0; i < rows; i++)
            values[i] = mp_undelta(&previous, values[i]) % MP_PARTITION_IDS;
        return true;
    case MP_CHANGE_EXTRA:
        return true;
    default:
        for (uint32_t i = 0; i < rows; i++)
            values[i] = mp_undelta(&previous, values[i]);
        return true;
    }
}
