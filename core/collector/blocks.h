/*
 * A process's live heap blocks, in one small table for each region of addresses. A program works in a few
 * regions at a time, so these stay in the cache where one large table would miss it on every event.
 */
#ifndef MP_COLLECTOR_BLOCKS_H
#define MP_COLLECTOR_BLOCKS_H

#include "core/collector/table.h"

enum { MP_REGION_SHIFT = 16, MP_REGION_CACHE_SIZE = 256 };

struct mp_blocks {
    size_t count;
    size_t most;             /* about the highest count so far */
    struct mp_table regions; /* of struct mp_table */
    struct {
        uint64_t key;
        struct mp_table *table;
    } recent[MP_REGION_CACHE_SIZE];
};

void mp_blocks_init(struct mp_blocks *blocks);
void mp_blocks_destroy(struct mp_blocks *blocks);

/* Gives back room, if there is much more than the blocks need. It costs time for each region. */
void mp_blocks_trim(struct mp_blocks *blocks);

/* Moves all blocks into one array, in order of region, and returns it. Afterwards they can be walked, not
 * probed. */
struct mp_slot *mp_blocks_flatten(struct mp_blocks *blocks);

/* Calls `visit` for each block that spans two regions or more. It costs time for each region. */
void mp_blocks_each_large(const struct mp_blocks *blocks, void (*visit)(const struct mp_slot *, void *),
                          void *context);

void mp_blocks_before_growth(struct mp_blocks *blocks, struct mp_table *region);
struct mp_table *mp_blocks_add_region(struct mp_blocks *blocks, uint64_t key);

/* The table in which the block at `address` is, or belongs. */
MP_INLINE struct mp_table *mp_blocks_region(struct mp_blocks *blocks, uint64_t address)
{
    uint64_t key = (address >> MP_REGION_SHIFT) + 1;
    size_t index = (key ^ key >> 10) % MP_REGION_CACHE_SIZE;
    if (MP_UNLIKELY(blocks->recent[index].key != key)) {
        const struct mp_slot *slot = mp_table_probe(&blocks->regions, key << 4);
        blocks->recent[index].table = slot->key ? slot->pointer : mp_blocks_add_region(blocks, key << 4);
        blocks->recent[index].key = key;
    }
    return blocks->recent[index].table;
}

/* As mp_table_probe. */
MP_INLINE struct mp_slot *mp_blocks_probe(struct mp_blocks *blocks, uint64_t address)
{
    return mp_table_probe(mp_blocks_region(blocks, address), address);
}

MP_INLINE void mp_blocks_fill(struct mp_blocks *blocks, struct mp_table *region, struct mp_slot *slot,
                              struct mp_slot entry)
{
    if (MP_UNLIKELY(region->count == region->max_count))
        mp_blocks_before_growth(blocks, region);
    blocks->count++;
    mp_table_fill(region, slot, entry);
}

MP_INLINE void mp_blocks_remove(struct mp_blocks *blocks, struct mp_table *region, struct mp_slot *slot)
{
    blocks->count--;
    mp_table_remove(region, slot);
}

#define MP_BLOCKS_EACH(blocks, block) \
    MP_TABLE_EACH (&(blocks)->regions, region_) \
        MP_TABLE_EACH ((struct mp_table *)region_->pointer, block)

#endif
