/* Decodes the input as a chunk of each packed table, and checks that packing it again changes no value. */
#include <stdlib.h>

#include "core/store/packed_table.h"

static struct mp_unpacker *unpacker;
static struct mp_packer *packer;

static bool unpack(struct mp_packed_chunk *chunk, enum mp_packed_source source, const GByteArray *blob)
{
    bool is_valid = mp_packed_chunk_open(chunk, source, 1, unpacker, (struct mp_blob){blob->data, blob->len});
    for (int column = 0; is_valid && column < chunk->table->layout.column_count; column++)
        is_valid = mp_packed_chunk_unpack(chunk, unpacker, column);
    return is_valid;
}

static void check_round_trip(const struct mp_packed_chunk *chunk, enum mp_packed_source source)
{
    g_autoptr(GByteArray) blob = g_byte_array_new();
    mp_packed_chunk_pack(chunk, packer, blob);
    struct mp_packed_chunk again;
    if (!unpack(&again, source, blob))
        abort();
    for (uint32_t row = 0; row < chunk->part.rows; row++) {
        for (int column = 0; chunk->columns[0][row] && column < chunk->table->layout.column_count; column++) {
            union mp_field_value a = mp_packed_value(chunk, column, row),
                                 b = mp_packed_value(&again, column, row);
            if (chunk->table->fields[column].type == MP_FIELD_TEXT ? g_strcmp0(a.text, b.text) != 0
                                                                   : a.integer != b.integer)
                abort();
        }
    }
    mp_packed_chunk_clear(&again);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!unpacker) {
        unpacker = mp_unpacker_new();
        packer = mp_packer_new();
    }
    for (int source = 0; source < MP_PACKED_SOURCES; source++) {
        uint32_t checksum = mp_packed_checksum(source, 1, data, size);
        g_autoptr(GByteArray) blob = g_byte_array_append(g_byte_array_new(), data, size);
        g_byte_array_append(blob, (const uint8_t *)&checksum, sizeof checksum);
        struct mp_packed_chunk chunk;
        if (unpack(&chunk, source, blob))
            check_round_trip(&chunk, source);
        mp_packed_chunk_clear(&chunk);
    }
    return 0;
}
