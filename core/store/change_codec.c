#include "core/store/change_codec.h"

#include "core/store/hot.h"

enum { PACKED_SLOT = MP_CHANGE_VALUE + 1, PACKED_TIME_REST, PACKED_COLUMNS };

static const struct mp_part_layout layout = {PACKED_COLUMNS, {[MP_CHANGE_TIME_NS] = MP_COLUMN_NOISE}};

MP_HOT struct mp_range mp_pack_changes(struct mp_packer *packer, const struct mp_change_row *changes,
                                       const uint32_t *picked, uint32_t count, GByteArray *out)
{
    struct mp_part_builder *part = mp_packer_begin(packer, 0, &layout);
    struct mp_range times = MP_EMPTY_RANGE;
    uint64_t slot = 0, previous_ticks = 0, value = 0;
    for (size_t i = 0; i < count; i++) {
        const struct mp_change_row change = changes[picked[i]];
        uint64_t ticks = mp_put_rest(part, PACKED_TIME_REST, i, change.time_ns, MP_TIME_GRID_NS);
        mp_put(part, MP_CHANGE_TIME_NS, i, ticks - previous_ticks);
        previous_ticks = ticks;
        mp_range_widen(&times, change.time_ns);
        mp_put(part, MP_CHANGE_VALUE, i,
               mp_delta(&value, change.kind < MP_FILED_VERDICT ? change.value : change.kind));
        mp_put_any(part, PACKED_SLOT, i, mp_delta(&slot, change.allocation_id % MP_BLOCK_ROWS));
    }
    mp_packer_append_part(packer, part, &layout, count, out);
    return times;
}

bool mp_unpack_changes(struct mp_unpacker *unpacker, struct mp_input input, enum mp_change_field field,
                       uint64_t *by_slot)
{
    struct mp_part part;
    uint64_t *slots = mp_unpacker_borrow(unpacker), *codes = mp_unpacker_borrow(unpacker);
    bool valid = mp_part_parse(&part, &layout, &input) &&
                 mp_unpack_column(unpacker, &part, PACKED_SLOT, slots) &&
                 mp_unpack_column(unpacker, &part, field, codes);
    uint64_t slot = 0, previous = 0;
    if (valid && field == MP_CHANGE_TIME_NS) {
        for (uint32_t i = 0; i < part.rows; i++)
            codes[i] = (previous += codes[i]) * MP_TIME_GRID_NS;
        valid = mp_unpack_rests(unpacker, &part, PACKED_TIME_REST, NULL, codes);
    } else if (valid) {
        for (uint32_t i = 0; i < part.rows; i++)
            codes[i] = mp_undelta(&previous, codes[i]);
    }
    for (uint32_t i = 0; valid && i < part.rows; i++)
        by_slot[mp_undelta(&slot, slots[i]) % MP_BLOCK_ROWS] = codes[i];
    mp_unpacker_return(unpacker, codes);
    mp_unpacker_return(unpacker, slots);
    return valid;
}
