/*
 * A process's live heap blocks, in one small table for each region of addresses. A program works in a few
 * regions at a time, so these stay in the cache where one large table would miss it on every event. All the
 * tags of a bucket are compared at once, so that neither finding nor removing a block has a branch to
 * mispredict.
 *
 * A block's *tag* is the low 16 bits of its address, and a *lane* is the index of one of a bucket's entries.
 *
 * A copy shares each region's buckets with the original until either changes them, as a fork shares pages.
 */
#ifndef MP_COLLECTOR_BLOCKS_H
#define MP_COLLECTOR_BLOCKS_H

#include <stdbool.h>

#include "core/base/table.h"
#include "core/collector/address_set.h"

enum { MP_REGION_SHIFT = 16, MP_BUCKET_BLOCKS = 7, MP_LARGE_BLOCK_BYTES = 2 << MP_REGION_SHIFT };

/* A block as a bucket holds it. Its size is the low 16 bits, unless those are MP_SIZE_APART. */
struct __attribute__((packed)) mp_bucket_entry {
    uint64_t id_and_size;
    uint32_t account_id;
};

enum { MP_SIZE_APART = UINT16_MAX };

/* It is not padded, since these are most of the collector's memory. */
struct mp_bucket {
    uint16_t tags[MP_BUCKET_BLOCKS]; /* 0: empty */
    uint16_t passed;                 /* blocks that found it full, and lie further on */
    struct mp_bucket_entry entries[MP_BUCKET_BLOCKS];
};

struct mp_blocks {
    struct mp_table regions;
    size_t count;
    struct mp_table sizes;  /* by address, those of MP_SIZE_APART or more */
    size_t most;            /* about the highest count so far */
    bool homes_moved;       /* set by mp_blocks_insert; whoever keeps homes clears it */
    struct mp_slot *sorted; /* after mp_blocks_sort */

    /* Where large blocks and dropped regions were, as a set that is not sorted. Its reader empties it. */
    GArray *vacated;
    guint joined_count; /* of its spans, when they were last sorted and joined */
};

/* An address's *home* is the bucket where the search for it begins. Both are NULL if it has no region. */
struct mp_home {
    struct mp_region *region;
    struct mp_bucket *bucket;
};

/* A *spot* is where in the table a block was found. It is valid until the next insertion. */
struct mp_spot {
    struct mp_bucket_entry *entry; /* NULL: there is none */
    struct mp_home home;
    struct mp_bucket *bucket;
    unsigned lane;
};

void mp_blocks_init(struct mp_blocks *blocks);
void mp_blocks_destroy(struct mp_blocks *blocks);

/* Costs time for each region, but none for a block. Another thread may take the copy over. Homes are spoilt.
 */
struct mp_blocks *mp_blocks_copy(struct mp_blocks *blocks);
void mp_blocks_free(void *copy);

/* Drops the regions that have no block in a sorted set of addresses. A few others may stay. */
void mp_blocks_keep_within(struct mp_blocks *blocks, const GArray *set);

/* Room for a new block, for mp_blocks_fill at once. There may be none at that address yet. */
struct mp_bucket_entry *mp_blocks_insert(struct mp_blocks *blocks, uint64_t address);

/* Zeroed if there is none. Any other has an account. */
struct mp_block mp_blocks_find(const struct mp_blocks *blocks, uint64_t address);

/* Adds a block, or puts it in the place of one of the same size. */
void mp_blocks_put(struct mp_blocks *blocks, uint64_t address, struct mp_block block);

/* Gives back room, if there is much more than the blocks need. It costs time for each region. */
void mp_blocks_trim(struct mp_blocks *blocks);

/*
 * Fills the regions of a large table to the brim, which makes them slower: it is for when there is time to
 * spare. One call does a part, in some milliseconds. Homes are spoilt.
 */
void mp_blocks_tighten(struct mp_blocks *blocks);

/* Moves all blocks into one array, in order of address. Afterwards they can be walked, but not found. */
const struct mp_slot *mp_blocks_sort(struct mp_blocks *blocks);

struct mp_blocks_walk {
    uint64_t address;
    struct mp_block block;
    size_t slot, position, stride;
};

/* Steps a walk that began zeroed. False at the end. */
bool mp_blocks_next(const struct mp_blocks *blocks, struct mp_blocks_walk *walk);

#define MP_BLOCKS_EACH(blocks, walk) for (struct mp_blocks_walk walk = {0}; mp_blocks_next(blocks, &(walk));)

/* Slow paths of what follows. */
void mp_region_unshare(struct mp_region *region);
struct mp_bucket *mp_blocks_find_further(struct mp_home home, uint64_t address);
void mp_blocks_unpass(struct mp_home home, const struct mp_bucket *bucket);
uint64_t mp_blocks_get_size(const struct mp_blocks *blocks, uint64_t address);
void mp_blocks_set_size(struct mp_blocks *blocks, uint64_t address, uint64_t size);
void mp_blocks_drop_size(struct mp_blocks *blocks, uint64_t address);

/* A tag's lowest bit is always set, so odd addresses have their own regions. Keys step by 16. */
MP_INLINE uint64_t mp_blocks_region_key(uint64_t address)
{
    return (address >> MP_REGION_SHIFT << 4) | (address & 1) | 2;
}

MP_INLINE uint16_t mp_blocks_tag(uint64_t address)
{
    return (uint16_t)address | 1;
}

/* The inverse of those two. */
MP_INLINE uint64_t mp_blocks_address(uint64_t key, uint16_t tag)
{
    return key >> 4 << MP_REGION_SHIFT | (tag & ~1U) | (key & 1);
}

MP_INLINE struct mp_bucket *mp_region_bucket(const struct mp_region *region, uint64_t address)
{
    /* Addresses step by 16. Without that factor, the golden ratio spreads a run of them evenly. */
    uint32_t hash = (uint16_t)(address & ~1U) * (uint32_t)(MP_GOLDEN_RATIO >> 36);
    return region->buckets + ((uint64_t)hash * region->bucket_count >> 32);
}

/* It may be NULL. */
MP_INLINE void mp_bucket_prefetch(const struct mp_bucket *bucket)
{
    __builtin_prefetch(bucket, 1);
    __builtin_prefetch((const void *)((uintptr_t)bucket + sizeof *bucket / 2), 1);
    __builtin_prefetch((const void *)((uintptr_t)bucket + sizeof *bucket - 1), 1);
}

/* The tags, and then `passed`. */
MP_INLINE mp_lanes mp_bucket_lanes(const struct mp_bucket *bucket)
{
    mp_lanes lanes;
    memcpy(&lanes, bucket, sizeof lanes);
    return lanes;
}

/* Not 0 if the bucket has the tag. */
MP_INLINE uint64_t mp_bucket_match(const struct mp_bucket *bucket, uint16_t tag)
{
    return mp_lane_bits(mp_bucket_lanes(bucket) == (int16_t)tag) &
           ((UINT64_C(1) << MP_BUCKET_BLOCKS * MP_BITS_A_LANE) - 1);
}

MP_INLINE unsigned mp_bucket_first_lane(uint64_t matches)
{
    return (unsigned)__builtin_ctzll(matches) / MP_BITS_A_LANE;
}

/* A bit for each lane that holds a block. */
MP_INLINE uint64_t mp_bucket_used_lanes(const struct mp_bucket *bucket)
{
    const uint64_t all = (UINT64_C(1) << MP_BUCKET_BLOCKS * MP_BITS_A_LANE) - 1;
    return ~mp_bucket_match(bucket, 0) & all / ((1 << MP_BITS_A_LANE) - 1);
}

/* Loops over the lanes of a region that hold a block. */
#define MP_REGION_EACH(region, bucket, lane) \
    for (struct mp_bucket * (bucket) = (region)->buckets; \
         (bucket) != (region)->buckets + (region)->bucket_count; (bucket)++) \
        for (uint64_t left_ = mp_bucket_used_lanes(bucket), (lane); \
             left_ && ((lane) = mp_bucket_first_lane(left_), true); left_ &= left_ - 1)

/* NULL if the address has none. It is only for reading. */
MP_INLINE struct mp_region *mp_blocks_region(const struct mp_blocks *blocks, uint64_t address)
{
    uint64_t key = mp_blocks_region_key(address);
    struct mp_slot *slot = mp_table_home(&blocks->regions, key);
    if (MP_UNLIKELY(slot->key != key) && !(slot = mp_table_probe(&blocks->regions, key))->key)
        return NULL;
    return &slot->region;
}

MP_INLINE struct mp_home mp_blocks_home(const struct mp_blocks *blocks, uint64_t address)
{
    struct mp_region *region = mp_blocks_region(blocks, address);
    if (MP_UNLIKELY(!region))
        return (struct mp_home){0};
    if (MP_UNLIKELY(region->is_shared))
        mp_region_unshare(region);
    return (struct mp_home){region, mp_region_bucket(region, address)};
}

MP_INLINE struct mp_spot mp_blocks_locate(struct mp_home home, uint64_t address)
{
    struct mp_bucket *bucket = home.bucket;
    if (MP_UNLIKELY(!bucket))
        return (struct mp_spot){0};
    uint64_t matches = mp_bucket_match(bucket, mp_blocks_tag(address));
    if (MP_UNLIKELY(!matches)) {
        if (!(bucket = mp_blocks_find_further(home, address)))
            return (struct mp_spot){0};
        matches = mp_bucket_match(bucket, mp_blocks_tag(address));
    }
    unsigned lane = mp_bucket_first_lane(matches);
    return (struct mp_spot){&bucket->entries[lane], home, bucket, lane};
}

MP_INLINE struct mp_block mp_blocks_read(const struct mp_blocks *blocks, uint64_t address,
                                         const struct mp_bucket_entry *entry)
{
    uint64_t size = (uint16_t)entry->id_and_size;
    return mp_block(entry->id_and_size >> 16,
                    MP_LIKELY(size != MP_SIZE_APART) ? size : mp_blocks_get_size(blocks, address),
                    entry->account_id);
}

/* The entry is new, or has a block of the same size. */
MP_INLINE void mp_blocks_fill(struct mp_blocks *blocks, uint64_t address, struct mp_bucket_entry *entry,
                              struct mp_block block)
{
    uint64_t size = mp_block_size(&block);
    if (MP_UNLIKELY(size >= MP_SIZE_APART)) {
        mp_blocks_set_size(blocks, address, size);
        size = MP_SIZE_APART;
    }
    *entry = (struct mp_bucket_entry){mp_block_id(&block) << 16 | size, block.account_id};
}

/* As mp_blocks_find. */
MP_INLINE struct mp_block mp_blocks_find_from(const struct mp_blocks *blocks, struct mp_home home,
                                              uint64_t address)
{
    const struct mp_bucket_entry *entry = mp_blocks_locate(home, address).entry;
    return entry ? mp_blocks_read(blocks, address, entry) : (struct mp_block){0};
}

/* Sets or clears a tag. It stores all lanes, since the next event's load of them would wait for less. */
MP_INLINE void mp_bucket_flip_tag(struct mp_bucket *bucket, unsigned lane, uint16_t tag)
{
    static const mp_lanes masks[] = {{-1},
                                     {0, -1},
                                     {0, 0, -1},
                                     {0, 0, 0, -1},
                                     {0, 0, 0, 0, -1},
                                     {0, 0, 0, 0, 0, -1},
                                     {0, 0, 0, 0, 0, 0, -1}};
    mp_lanes lanes = mp_bucket_lanes(bucket) ^ (masks[lane] & (int16_t)tag);
    memcpy(bucket, &lanes, sizeof lanes);
}

MP_INLINE struct mp_bucket_entry *mp_blocks_occupy(struct mp_blocks *blocks, struct mp_region *region,
                                                   struct mp_bucket *bucket, uint64_t address)
{
    unsigned lane = mp_bucket_first_lane(mp_bucket_match(bucket, 0));
    mp_bucket_flip_tag(bucket, lane, mp_blocks_tag(address));
    region->count++;
    blocks->count++;
    return &bucket->entries[lane];
}

/* As mp_blocks_insert, or NULL if it takes that function. */
MP_INLINE struct mp_bucket_entry *mp_blocks_insert_at_home(struct mp_blocks *blocks, struct mp_home home,
                                                           uint64_t address)
{
    if (MP_UNLIKELY(!home.bucket || home.bucket->passed ||
                    mp_bucket_match(home.bucket, mp_blocks_tag(address)) || !mp_bucket_match(home.bucket, 0)))
        return NULL;
    return mp_blocks_occupy(blocks, home.region, home.bucket, address);
}

/* Returns the block that was there. */
MP_INLINE struct mp_block mp_blocks_remove(struct mp_blocks *blocks, uint64_t address, struct mp_spot spot)
{
    struct mp_block block = mp_blocks_read(blocks, address, spot.entry);
    if (MP_UNLIKELY((uint16_t)spot.entry->id_and_size == MP_SIZE_APART))
        mp_blocks_drop_size(blocks, address);
    mp_bucket_flip_tag(spot.bucket, spot.lane, mp_blocks_tag(address));
    spot.home.region->count--;
    blocks->count--;
    if (MP_UNLIKELY(spot.bucket != spot.home.bucket))
        mp_blocks_unpass(spot.home, spot.bucket);
    return block;
}

#endif
