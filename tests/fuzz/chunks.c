/*
 * Decodes the input as each kind of chunk. Its first two bytes say where an allocation chunk's blobs meet,
 * and the third the format.
 */
#include <stdlib.h>

#include "core/store/allocation_codec.h"
#include "core/store/change_codec.h"
#include "core/store/zone_codec.h"

static void decode_columns(struct mp_chunk *chunk, int column_count)
{
    for (int column = 0; column < column_count; column++)
        mp_chunk_column(chunk, column);
}

static void decode_allocations(struct mp_unpacker *unpacker, struct mp_input input, size_t survivor_bytes)
{
    const uint8_t *middle = input.next + MIN(survivor_bytes, (size_t)(input.end - input.next));
    struct mp_allocation_chunk chunk;
    if (mp_allocation_chunk_open(&chunk, unpacker, 1,
                                 (struct mp_input){input.next, middle, input.is_format_2},
                                 (struct mp_input){middle, input.end, input.is_format_2})) {
        decode_columns(&chunk.chunk, MP_ALLOCATION_COLUMNS);
        const uint64_t *ids = mp_chunk_column(&chunk.chunk, MP_ALLOCATION_ID);
        for (uint32_t row = 1; row < chunk.chunk.rows && !chunk.chunk.damaged; row++)
            if (ids[row] <= ids[row - 1])
                abort();
    }
    mp_allocation_chunk_close(&chunk);
}

static void decode_zones(struct mp_unpacker *unpacker, struct mp_input input)
{
    struct mp_zone_chunk chunk;
    if (mp_zone_chunk_open(&chunk, unpacker, input)) {
        decode_columns(&chunk.chunk, MP_ZONE_COLUMNS);
        for (uint32_t row = 0; row < chunk.chunk.rows; row++) {
            struct mp_text text =
                mp_zone_chunk_text(&chunk, row % 2 ? MP_ZONE_NAME_END : MP_ZONE_TEXT_END, row);
            if (text.length > 0 && text.bytes + text.length > chunk.text + chunk.text_bytes)
                abort();
        }
    }
    mp_zone_chunk_close(&chunk);
}

static void decode_changes(struct mp_unpacker *unpacker, struct mp_input input)
{
    struct mp_part part;
    if (!mp_parse_changes(&part, input))
        return;
    uint64_t *values = mp_unpacker_borrow(unpacker);
    for (int field = 0; field < MP_CHANGE_FIELDS; field++) {
        bool are_slots = mp_unpack_changes(unpacker, &part, field, values) && field == MP_CHANGE_SLOT;
        for (uint32_t row = 0; are_slots && row < part.rows; row++)
            if (values[row] >= MP_PARTITION_IDS)
                abort();
    }
    mp_unpacker_return(unpacker, values);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct mp_unpacker *unpacker;
    if (!unpacker)
        unpacker = mp_unpacker_new();
    if (size < 3)
        return 0;
    struct mp_input input = {data + 3, data + size, data[2] == 2};
    decode_allocations(unpacker, input, data[0] | data[1] << 8);
    decode_zones(unpacker, input);
    decode_changes(unpacker, input);
    return 0;
}
