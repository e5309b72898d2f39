/* An ended process's live blocks in order of address, and which of them a word points into. */
#ifndef MP_COLLECTOR_BLOCK_INDEX_H
#define MP_COLLECTOR_BLOCK_INDEX_H

#include <glib.h>
#include <stdbool.h>

#include "core/base/table.h"

#define MP_NO_BLOCK UINT32_MAX

/* Blocks that start close together. Their addresses are cut into buckets of 1 << shift bytes. */
struct mp_cluster {
    uint64_t start, size_bytes;
    uint32_t first_bucket, bucket_count, shift;
};

struct mp_block_index {
    const struct mp_slot *blocks;
    uint32_t count;
    uint8_t *occupied; /* by megabyte, wrapping round: whether a block may lie there */
    GArray *clusters;
    GArray *buckets; /* for each, the first block that starts in it or later */
};

/* There is at least one block, and they are in order of address. */
void mp_block_index_init(struct mp_block_index *index, const struct mp_slot *blocks, uint32_t count);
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
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (index->blocks[middle].key <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* The block that holds `address`, or MP_NO_BLOCK. */
uint32_t mp_block_index_find(const struct mp_block_index *index, uint64_t address);

/* Copies the words that may point into a block, and returns the end of the copies. */
uint64_t *mp_block_index_sift(const struct mp_block_index *index, const uint64_t *words, size_t count,
                              uint64_t *copies);

/* Replaces each address by mp_block_index_find of it, and is several times as fast. */
void mp_block_index_find_all(const struct mp_block_index *index, uint64_t *addresses, size_t count);

#endif
