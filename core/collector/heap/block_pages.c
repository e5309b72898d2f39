#include "core/collector/heap/block_pages.h"

enum {
    REGION_BYTES = 1 << MP_REGION_SHIFT,
    REGIONS_REACHED = 1 + MP_LARGE_BLOCK_BYTES / REGION_BYTES, /* by the small blocks that start in one */
    FEW_BUCKETS = 2,                                           /* a region with no more is always looked at */
    MAX_BUCKETS = 1 << 13,                                     /* that are looked at in the other regions */
};

static struct mp_span reach_of(const struct mp_slot *slot)
{
    uint64_t start = mp_blocks_address(slot->key, 0) & -(uint64_t)REGION_BYTES;
    return (struct mp_span){start, start + (uint64_t)REGIONS_REACHED * REGION_BYTES};
}

GArray *mp_blocks_list_large(const struct mp_blocks *blocks)
{
    GArray *spans = mp_address_set_new();
    MP_TABLE_EACH (&blocks->sizes, slot) {
        /* One that has other blocks inside it was freed unseen. */
        const struct mp_region *next =
            mp_blocks_region(blocks, (slot->key + REGION_BYTES) & -(uint64_t)REGION_BYTES);
        if (slot->number >= MP_LARGE_BLOCK_BYTES && mp_blocks_region(blocks, slot->key) &&
            !(next && next->count))
            g_array_append_val(spans, ((struct mp_span){slot->key, slot->key + slot->number}));
    }
    return spans;
}

void mp_blocks_list_regions(const struct mp_blocks *blocks, GArray *set)
{
    MP_TABLE_EACH (&blocks->regions, slot)
        mp_address_set_add(set, reach_of(slot));
}

void mp_blocks_remove_regions(const struct mp_blocks *blocks, GArray *set)
{
    g_autoptr(GArray) reached = mp_address_set_new();
    uint64_t next = 0;
    MP_SPANS_EACH (set, span) {
        uint64_t first = span->start / REGION_BYTES;
        for (next = MAX(next, first - MIN(first, REGIONS_REACHED - 1));
             next <= (span->end - 1) / REGION_BYTES; next++)
            if (mp_blocks_region(blocks, next * REGION_BYTES))
                mp_address_set_add(
                    reached, (struct mp_span){next * REGION_BYTES, (next + REGIONS_REACHED) * REGION_BYTES});
    }
    mp_address_set_remove(set, reached);
}

static uint64_t region_bytes_outside(const struct mp_blocks *blocks, const struct mp_slot *slot,
                                     const GArray *resident)
{
    uint64_t bytes = 0;
    MP_REGION_EACH (&slot->region, bucket, lane) {
        uint64_t address = mp_blocks_address(slot->key, bucket->tags[lane]);
        struct mp_block block = mp_blocks_read(blocks, address, &bucket->entries[lane]);
        struct mp_span span = {address, address + mp_block_size(&block)};
        if (span.end - span.start < MP_LARGE_BLOCK_BYTES)
            bytes += span.end - span.start - mp_address_set_bytes_in(resident, span);
    }
    return bytes;
}

uint64_t mp_blocks_small_bytes_outside(const struct mp_blocks *blocks, const GArray *resident)
{
    uint64_t bytes = 0, bucket_count = 0;
    g_autoptr(GPtrArray) crowded = g_ptr_array_new();
    MP_TABLE_EACH (&blocks->regions, slot) {
        struct mp_span reach = reach_of(slot);
        if (!slot->region.count || mp_address_set_bytes_in(resident, reach) == reach.end - reach.start)
            continue;
        if (slot->region.bucket_count <= FEW_BUCKETS) {
            bytes += region_bytes_outside(blocks, slot, resident);
        } else {
            g_ptr_array_add(crowded, slot);
            bucket_count += slot->region.bucket_count;
        }
    }
    /* They are in the order of their hashes, so every nth is a fair sample. */
    uint64_t stride = bucket_count / MAX_BUCKETS + 1;
    for (uint64_t i = 0; i < crowded->len; i += stride)
        bytes += region_bytes_outside(blocks, crowded->pdata[i], resident) * MIN(stride, crowded->len - i);
    return bytes;
}
