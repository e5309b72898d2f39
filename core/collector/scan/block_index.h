/*
 * A process's live blocks in order of address, and which of them a word points to. Any address inside a block
 * counts. So does one near its start under a tag in the top bits, which random data is too unlikely to match,
 * and the address just past an empty array.
 */
#ifndef MP_COLLECTOR_BLOCK_INDEX_H
#define MP_COLLECTOR_BLOCK_INDEX_H

#include <string.h>

#include "core/collector/scan/job.h"

#define MP_NO_BLOCK UINT32_MAX

/* Blocks that start close together. Their addresses are cut into buckets of 1 << shift bytes. */
struct mp_cluster {
    uint64_t start, size_bytes;
    uint32_t first_bucket, bucket_count, shift;
};

enum {
    MP_MEGABYTE_SHIFT = 20,
    MP_MEGABYTES = 1 << 16,
    MP_FEW_WORDS = 16,
    MP_MAX_TOP_BYTES = 8,
    MP_SEARCH_PADDING_BYTES = 72
};

struct mp_block_index {
    const struct mp_scan_job *job;
    const struct mp_slot *blocks;
    uint32_t count;
    uint8_t *occupied; /* by megabyte, wrapping round: whether a block may lie there */
    GArray *clusters;
    GArray *buckets;                     /* for each, the first block that starts in it or later */
    uint64_t address_mask;               /* the bits above it can be a tag */
    uint8_t top_bytes[MP_MAX_TOP_BYTES]; /* the values that bits 40 to 47 of the addresses take, but for 0 */
    unsigned top_byte_count;
    bool lacks_headers;       /* one block may end where the next begins */
    GMutex *asking;           /* guards these two */
    GHashTable *sequences;    /* from an account that has been asked about to whether it is one */
    GHashTable *empty_arrays; /* from a block that has been examined to whether it is one */
};

/* The job has at least one block. */
void mp_block_index_init(struct mp_block_index *index, const struct mp_scan_job *job);
void mp_block_index_destroy(struct mp_block_index *index);

/* A block of no bytes still has its address. */
MP_INLINE uint64_t mp_block_end(const struct mp_slot *slot)
{
    return slot->key + MAX(mp_block_size(&slot->block), 1);
}

/* The first of the blocks from `low` up to `high` that starts after `address`, or `high`. */
MP_INLINE uint32_t mp_block_index_after(const struct mp_block_index *index, uint32_t low, uint32_t high,
                                        uint64_t address)
{
    if (low >= high)
        return low;
    /* No branch depends on a key, since it would be mispredicted half of the time. */
    for (uint32_t count = high - low; count > 1; count -= count / 2)
        low += count / 2 & -(uint32_t)(index->blocks[low + count / 2].key <= address);
    return low + (index->blocks[low].key <= address);
}

/* The block that holds `address`, or MP_NO_BLOCK. */
uint32_t mp_block_index_find(const struct mp_block_index *index, uint64_t address);

/* Whether it lies in one block, or surely in none. A stack that does not has been freed and used again. */
bool mp_block_index_is_undivided(const struct mp_block_index *index, struct mp_span span);

MP_INLINE unsigned mp_block_index_may_point(const struct mp_block_index *index, uint64_t word)
{
    return index->occupied[(word >> MP_MEGABYTE_SHIFT) % MP_MEGABYTES];
}

/* Copies the words that may point into a block, and returns the end of the copies. */
uint64_t *mp_block_index_sift(const struct mp_block_index *index, const uint64_t *words, size_t count,
                              uint64_t *copies);

/* The same, and faster for up to MP_FEW_WORDS. */
MP_INLINE uint64_t *mp_block_index_sift_few(const struct mp_block_index *restrict index,
                                            const uint64_t *words, size_t count, uint64_t *copies)
{
    for (size_t i = 0; i < count; i++) {
        uint64_t word = *copies = words[i];
        copies += mp_block_index_may_point(index, word) & (word != 0);
    }
    return copies;
}

/*
 * Lists the offsets, not multiples of 8, at which `bytes` may hold an address: at most one for three bytes.
 * Returns the end of the list. It reads up to MP_SEARCH_PADDING_BYTES past the end.
 */
uint32_t *mp_block_index_sift_unaligned(const struct mp_block_index *index, const uint8_t *bytes,
                                        size_t size_bytes, uint32_t *offsets);

/* The word at such an offset, with a tag, so that it counts only near the start of a block. */
MP_INLINE uint64_t mp_unaligned_word(const void *bytes, uint32_t offset)
{
    uint64_t word;
    memcpy(&word, (const char *)bytes + offset, sizeof word);
    return word | UINT64_C(1) << 62;
}

/* `new T[0]` makes a block that holds only the count 0, and returns the address after it. */
bool mp_block_index_is_empty_array(const struct mp_block_index *index, uint32_t block);

/* Replaces each word by the block that it points to, or by MP_NO_BLOCK. */
void mp_block_index_find_all(const struct mp_block_index *index, uint64_t *words, size_t count);

#endif
