#include <zstd.h>

#include "core/store/hot.h"
#include "core/store/number.h"
#include "core/store/part.h"

enum { TAILS_BYTES = MP_PART_ROWS * MP_MAX_TAIL_BYTES };

struct mp_unpacker {
    ZSTD_DCtx *decompressor;
    GPtrArray *spare_buffers;
    /* What each head says, which is quicker to look up than to work out. */
    uint64_t high_bits[UINT8_MAX + 1], tail_masks[UINT8_MAX + 1];
    uint8_t tail_bytes[UINT8_MAX + 1];
    uint8_t heads[MP_PART_ROWS];
    uint8_t tails[TAILS_BYTES]; /* has room for the longest tails, so no head can lead outside it */
};

struct mp_unpacker *mp_unpacker_new(void)
{
    struct mp_unpacker *unpacker = g_new0(struct mp_unpacker, 1);
    unpacker->decompressor = ZSTD_createDCtx();
    unpacker->spare_buffers = g_ptr_array_new_with_free_func(g_free);
    for (int head = 0; head <= UINT8_MAX; head++) {
        static const uint64_t zeros = 0, ones = UINT64_MAX;
        const uint8_t *least = (const uint8_t *)&zeros, *most = (const uint8_t *)&ones;
        unpacker->high_bits[head] = mp_number_get(head, &least);
        unpacker->tail_masks[head] = mp_number_get(head, &most) ^ unpacker->high_bits[head];
        unpacker->tail_bytes[head] = mp_number_tail_bytes(head);
    }
    return unpacker;
}

void mp_unpacker_free(struct mp_unpacker *unpacker)
{
    ZSTD_freeDCtx(unpacker->decompressor);
    g_ptr_array_unref(unpacker->spare_buffers);
    g_free(unpacker);
}

void *mp_unpacker_borrow(struct mp_unpacker *unpacker)
{
    GPtrArray *spare = unpacker->spare_buffers;
    return spare->len ? g_ptr_array_steal_index(spare, spare->len - 1) : g_new(uint64_t, MP_PART_ROWS);
}

void mp_unpacker_return(struct mp_unpacker *unpacker, void *buffer)
{
    if (buffer)
        g_ptr_array_add(unpacker->spare_buffers, buffer);
}

static bool parse_number(struct mp_input *input, uint64_t *value)
{
    if (input->next == input->end)
        return false;
    uint8_t head = *input->next++;
    unsigned tail_bytes = mp_number_tail_bytes(head);
    if (input->end - input->next < tail_bytes)
        return false;

    uint8_t padded[MP_MAX_TAIL_BYTES] = {0};
    memcpy(padded, input->next, tail_bytes);
    input->next += tail_bytes;
    const uint8_t *tail = padded;
    *value = mp_number_get(head, &tail);
    return true;
}

bool mp_stream_parse(struct mp_stream *stream, struct mp_input *input)
{
    uint64_t header;
    if (!parse_number(input, &header) || header / 2 > (uint64_t)(input->end - input->next))
        return false;
    *stream = (struct mp_stream){.bytes = input->next, .size = header / 2, .compressed = header % 2};
    input->next += stream->size;
    return true;
}

bool mp_part_parse(struct mp_part *part, const struct mp_part_layout *layout, struct mp_input *input)
{
    uint64_t rows;
    if (!parse_number(input, &rows) || rows > MP_PART_ROWS)
        return false;
    *part = (struct mp_part){.rows = rows};
    if (rows == 0)
        return true;
    uint64_t column_count = layout->format_2_column_count;
    if (!input->is_format_2 && !parse_number(input, &column_count))
        return false;
    for (uint64_t i = 0; i < column_count; i++) {
        struct mp_stream heads, tails;
        if (!mp_stream_parse(&heads, input) || !mp_stream_parse(&tails, input))
            return false;
        if (i < (uint64_t)layout->column_count) {
            part->columns[i].heads = heads;
            part->columns[i].tails = tails;
        }
    }
    return true;
}

bool mp_unpack_stream(struct mp_unpacker *unpacker, const struct mp_stream *stream, void *bytes,
                      size_t capacity, size_t *size)
{
    if (stream->compressed) {
        *size = ZSTD_decompressDCtx(unpacker->decompressor, bytes, capacity, stream->bytes, stream->size);
        return !ZSTD_isError(*size);
    }
    if (stream->size > capacity)
        return false;
    if (stream->size > 0)
        memcpy(bytes, stream->bytes, stream->size);
    *size = stream->size;
    return true;
}

/* True if the heads use up exactly the tails. */
MP_HOT static bool join_heads_and_tails(const struct mp_unpacker *unpacker, size_t count, size_t tail_bytes,
                                        uint64_t *restrict values)
{
    const uint8_t *restrict heads = unpacker->heads;
    if (tail_bytes == 0) {
        uint8_t all_bits = 0;
        for (size_t i = 0; i < count; i++) {
            all_bits |= heads[i];
            values[i] = heads[i];
        }
        return all_bits < MP_HEAD_ONLY_LIMIT;
    }
    const uint8_t *tail = unpacker->tails;
    for (size_t i = 0; i < count; i++) {
        uint64_t word;
        memcpy(&word, tail, sizeof word);
        values[i] = (le64toh(word) & unpacker->tail_masks[heads[i]]) | unpacker->high_bits[heads[i]];
        tail += unpacker->tail_bytes[heads[i]];
    }
    return tail == unpacker->tails + tail_bytes;
}

bool mp_unpack_column(struct mp_unpacker *unpacker, const struct mp_part *part, int column, uint64_t *values)
{
    if (part->rows == 0)
        return true;
    size_t count, tail_bytes;
    if (!mp_unpack_stream(unpacker, &part->columns[column].heads, unpacker->heads, part->rows, &count) ||
        !mp_unpack_stream(unpacker, &part->columns[column].tails, unpacker->tails, TAILS_BYTES, &tail_bytes))
        return false;
    memset(values + count, 0, (part->rows - count) * sizeof *values);
    return join_heads_and_tails(unpacker, count, tail_bytes, values);
}

bool mp_unpack_rests(struct mp_unpacker *unpacker, const struct mp_part *part, int column,
                     const uint32_t *positions, uint64_t *values)
{
    size_t count = 0;
    if (part->rows > 0 &&
        !mp_unpack_stream(unpacker, &part->columns[column].heads, unpacker->heads, part->rows, &count))
        return false;
    for (size_t i = 0; i < count; i++)
        values[positions ? positions[i] : i] += unpacker->heads[i];
    return true;
}
