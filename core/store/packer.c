#include "core/store/packer.h"

#define ZSTD_STATIC_LINKING_ONLY /* for ZSTD_c_literalCompressionMode */
#include <zstd.h>

/* Below this, zstd's frame costs more than it saves. */
enum { MIN_COMPRESSED_BYTES = 48 };

/* Short matches are mostly chance: finding them takes time and saves nothing. */
enum { PATTERNS_LEVEL = -3, MIN_MATCH_BYTES = 7, HASH_BITS = 12 };

/*
 * Looking for matches doubles the time of a stream that has none. So now and then a long column is compressed
 * in both styles, and one that gains little from matches is taken for noise until its next trial.
 */
enum { TRIAL_ROWS = 8192, PARTS_BETWEEN_TRIALS = 12, LEAST_GAIN_SHARE = 16 };

struct style_trials {
    unsigned part_count;
    bool is_noise[MP_PART_COLUMNS];
};

struct mp_packer {
    GHashTable *trials; /* by layout */
    ZSTD_CCtx *compressors[MP_COLUMN_STYLES];
    struct mp_part_builder *builders[2];
    uint8_t compressed[ZSTD_COMPRESSBOUND(MP_ZONE_TEXT_BYTES)];
};

static ZSTD_CCtx *new_compressor(int level)
{
    ZSTD_CCtx *compressor = ZSTD_createCCtx();
    ZSTD_CCtx_setParameter(compressor, ZSTD_c_compressionLevel, level);
    ZSTD_CCtx_setParameter(compressor, ZSTD_c_literalCompressionMode, ZSTD_ps_enable);
    ZSTD_CCtx_setParameter(compressor, ZSTD_c_minMatch, MIN_MATCH_BYTES);
    ZSTD_CCtx_setParameter(compressor, ZSTD_c_hashLog, HASH_BITS);
    return compressor;
}

struct mp_packer *mp_packer_new(void)
{
    struct mp_packer *packer = g_new(struct mp_packer, 1);
    packer->trials = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    for (size_t i = 0; i < G_N_ELEMENTS(packer->builders); i++) {
        packer->builders[i] = g_new(struct mp_part_builder, 1);
        memset(packer->builders[i]->tails, 0, sizeof packer->builders[i]->tails);
    }

    /* The fastest level hardly looks for matches, which leaves Huffman coding. */
    packer->compressors[MP_COLUMN_NOISE] = new_compressor(ZSTD_minCLevel());
    packer->compressors[MP_COLUMN_PATTERNS] = new_compressor(PATTERNS_LEVEL);
    packer->compressors[MP_COLUMN_NAMES] = ZSTD_createCCtx();
    return packer;
}

void mp_packer_free(struct mp_packer *packer)
{
    for (size_t i = 0; i < G_N_ELEMENTS(packer->compressors); i++)
        ZSTD_freeCCtx(packer->compressors[i]);
    for (size_t i = 0; i < G_N_ELEMENTS(packer->builders); i++) {
        for (int column = 0; column < MP_PART_COLUMNS; column++)
            g_free(packer->builders[i]->tails[column]);
        g_free(packer->builders[i]);
    }
    g_hash_table_unref(packer->trials);
    g_free(packer);
}

struct mp_part_builder *mp_packer_begin(struct mp_packer *packer, int index,
                                        const struct mp_part_layout *layout)
{
    struct mp_part_builder *part = packer->builders[index];
    for (int column = 0; column < layout->column_count; column++) {
        if (!part->tails[column])
            part->tails[column] = g_malloc(MP_PART_ROWS * MP_MAX_TAIL_BYTES);
        part->tail_ends[column] = part->tails[column];
    }
    return part;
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

static size_t without_last_zeros(const uint8_t *bytes, size_t size)
{
    static const uint8_t zeros[256];
    while (size >= sizeof zeros && memcmp(bytes + size - sizeof zeros, zeros, sizeof zeros) == 0)
        size -= sizeof zeros;
    while (size > 0 && bytes[size - 1] == 0)
        size--;
    return size;
}

static struct style_trials *trials_of(struct mp_packer *packer, const struct mp_part_layout *layout)
{
    struct style_trials *trials = g_hash_table_lookup(packer->trials, layout);
    if (!trials)
        g_hash_table_insert(packer->trials, (void *)layout, trials = g_new0(struct style_trials, 1));
    return trials;
}

/* `patterns_bytes` is what the other style made of them. Noise takes at least a bit for each byte. */
static bool is_noise(struct mp_packer *packer, const uint8_t *bytes, size_t size, size_t patterns_bytes)
{
    size_t limit = patterns_bytes + patterns_bytes / LEAST_GAIN_SHARE;
    return limit >= size / 8 && ZSTD_compress2(packer->compressors[MP_COLUMN_NOISE], packer->compressed,
                                               sizeof packer->compressed, bytes, size) <= limit;
}

void mp_packer_append_part(struct mp_packer *packer, const struct mp_part_builder *part,
                           const struct mp_part_layout *layout, size_t rows, GByteArray *out)
{
    append_number(out, rows);
    if (rows == 0)
        return;
    int column_count = layout->column_count;
    while (column_count > 0 && without_last_zeros(part->heads[column_count - 1], rows) == 0)
        column_count--;
    append_number(out, column_count);
    struct style_trials *trials = rows >= TRIAL_ROWS ? trials_of(packer, layout) : NULL;
    bool is_trial = trials && trials->part_count++ % PARTS_BETWEEN_TRIALS == 0;
    for (int i = 0; i < column_count; i++) {
        ZSTD_CCtx *compressor = packer->compressors[layout->styles[i]];
        size_t size = without_last_zeros(part->heads[i], rows), start = out->len;
        append_stream(packer,
                      trials && !is_trial && trials->is_noise[i] ? packer->compressors[MP_COLUMN_NOISE]
                                                                 : compressor,
                      part->heads[i], size, out);
        if (is_trial && layout->styles[i] != MP_COLUMN_NOISE)
            trials->is_noise[i] = is_noise(packer, part->heads[i], size, out->len - start);
        append_stream(packer, layout->styles[i] == MP_COLUMN_NOISE ? NULL : compressor, part->tails[i],
                      part->tail_ends[i] - part->tails[i], out);
    }
}

void mp_packer_append_bytes(struct mp_packer *packer, enum mp_column_style style, const void *bytes,
                            size_t size, GByteArray *out)
{
    append_stream(packer, packer->compressors[style], bytes, size, out);
}
