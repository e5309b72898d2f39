#define ZSTD_STATIC_LINKING_ONLY /* for ZSTD_c_literalCompressionMode */
#include <zstd.h>

#include "core/store/hot.h"
#include "core/store/number.h"
#include "core/store/part.h"

/* Below this, zstd's frame costs more than it saves. */
enum { MIN_COMPRESSED_BYTES = 48 };

struct column {
    uint32_t head_bytes, tail_bytes;
    uint8_t heads[MP_PART_ROWS];
    uint8_t tails[MP_PART_ROWS * MP_MAX_TAIL_BYTES];
};

struct mp_packer {
    ZSTD_CCtx *compressors[2]; /* by enum mp_column_style */
    struct mp_tile tile;
    uint8_t compressed[ZSTD_COMPRESSBOUND(MP_ZONE_TEXT_BYTES)];
    struct {
        uint32_t rows;
        struct column *columns[MP_PART_COLUMNS];
    } parts[MP_PACKER_PARTS];
};

struct mp_packer *mp_packer_new(void)
{
    struct mp_packer *packer = g_new(struct mp_packer, 1);
    memset(packer->parts, 0, sizeof packer->parts);

    ZSTD_CCtx *patterns = ZSTD_createCCtx();
    ZSTD_CCtx_setParameter(patterns, ZSTD_c_compressionLevel, 1);
    packer->compressors[MP_COLUMN_PATTERNS] = patterns;

    /* The fastest level hardly looks for matches, which leaves Huffman coding. */
    ZSTD_CCtx *noise = ZSTD_createCCtx();
    ZSTD_CCtx_setParameter(noise, ZSTD_c_compressionLevel, ZSTD_minCLevel());
    ZSTD_CCtx_setParameter(noise, ZSTD_c_literalCompressionMode, ZSTD_ps_enable);
    packer->compressors[MP_COLUMN_NOISE] = noise;
    return packer;
}

void mp_packer_free(struct mp_packer *packer)
{
    for (size_t i = 0; i < G_N_ELEMENTS(packer->compressors); i++)
        ZSTD_freeCCtx(packer->compressors[i]);
    for (int part = 0; part < MP_PACKER_PARTS; part++)
        for (int column = 0; column < MP_PART_COLUMNS; column++)
            g_free(packer->parts[part].columns[column]);
    g_free(packer);
}

struct mp_tile *mp_packer_tile(struct mp_packer *packer)
{
    return &packer->tile;
}

static struct column *new_column(void)
{
    struct column *column = g_new(struct column, 1);
    column->head_bytes = column->tail_bytes = 0;
    return column;
}

MP_HOT static void add_values(struct column *column, uint32_t first_row, const uint64_t *restrict values,
                              uint32_t count)
{
    uint64_t all_bits = 0;
    for (uint32_t i = 0; i < count; i++)
        all_bits |= values[i];
    if (all_bits == 0)
        return;

    memset(column->heads + column->head_bytes, 0, first_row - column->head_bytes);
    column->head_bytes = first_row + count;
    uint8_t *restrict heads = column->heads + first_row;
    if (all_bits < MP_HEAD_ONLY_LIMIT) {
        for (uint32_t i = 0; i < count; i++)
            heads[i] = values[i];
        return;
    }
    uint8_t *tail = column->tails + column->tail_bytes;
    for (uint32_t i = 0; i < count; i++)
        heads[i] = mp_number_put(values[i], &tail);
    column->tail_bytes = tail - column->tails;
}

void mp_packer_add(struct mp_packer *packer, int part, const struct mp_part_layout *layout, uint32_t rows)
{
    struct column **columns = packer->parts[part].columns;
    for (int i = 0; i < layout->column_count; i++) {
        if (!columns[i])
            columns[i] = new_column();
        add_values(columns[i], packer->parts[part].rows, packer->tile.columns[i], rows);
    }
    packer->parts[part].rows += rows;
}

static void append_number(GByteArray *out, uint64_t value)
{
    uint8_t bytes[1 + MP_MAX_TAIL_BYTES];
    uint8_t *end = bytes + 1;
    bytes[0] = mp_number_put(value, &end);
    g_byte_array_append(out, bytes, end - bytes);
}

/* Without a compressor, or if it does not help, the bytes stay as they are. */
static void append_stream(struct mp_packer *packer, ZSTD_CCtx *compressor, const uint8_t *bytes, size_t size,
                          GByteArray *out)
{
    bool compressed = false;
    if (compressor && size >= MIN_COMPRESSED_BYTES) {
        size_t result =
            ZSTD_compress2(compressor, packer->compressed, sizeof packer->compressed, bytes, size);
        compressed = !ZSTD_isError(result) && result < size;
        if (compressed) {
            bytes = packer->compressed;
            size = result;
        }
    }
    append_number(out, size * 2 + compressed);
    g_byte_array_append(out, bytes, size);
}

void mp_packer_finish(struct mp_packer *packer, int part, const struct mp_part_layout *layout,
                      GByteArray *out)
{
    uint32_t rows = packer->parts[part].rows;
    packer->parts[part].rows = 0;
    append_number(out, rows);
    for (int i = 0; rows > 0 && i < layout->column_count; i++) {
        struct column *column = packer->parts[part].columns[i];
        ZSTD_CCtx *compressor = packer->compressors[layout->styles[i]];
        append_stream(packer, compressor, column->heads, column->head_bytes, out);
        append_stream(packer, layout->styles[i] == MP_COLUMN_NOISE ? NULL : compressor, column->tails,
                      column->tail_bytes, out);
        column->head_bytes = column->tail_bytes = 0;
    }
}

void mp_packer_bytes(struct mp_packer *packer, const void *bytes, uint32_t size, GByteArray *out)
{
    append_stream(packer, packer->compressors[MP_COLUMN_PATTERNS], bytes, size, out);
}
