#include "core/collector/scan/block_index.h"

enum { RADIX_BITS = 8, RADIX = 1 << RADIX_BITS, FEW_BLOCKS = 24, CLUSTER_GAP_BYTES = 16 << 20 };

static void insertion_sort(struct mp_slot *blocks, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        struct mp_slot moving = blocks[i];
        size_t place = i;
        for (; place > 0 && blocks[place - 1].key > moving.key; place--)
            blocks[place] = blocks[place - 1];
        blocks[place] = moving;
    }
}

/* Sweeping the unsorted slots in order, rather than following each cycle, lets the cache misses overlap. */
static void distribute(struct mp_slot *blocks, uint32_t *next, const uint32_t *ends, uint64_t lowest,
                       unsigned shift)
{
    for (bool unsorted = true; unsorted;) {
        unsorted = false;
        for (size_t digit = 0; digit < RADIX; digit++) {
            for (uint32_t i = next[digit]; i < ends[digit]; i++) {
                struct mp_slot moving = blocks[i];
                struct mp_slot *place = &blocks[next[(moving.key - lowest) >> shift]++];
                __builtin_prefetch(place + 4, 1);
                blocks[i] = *place;
                *place = moving;
            }
            unsorted |= next[digit] < ends[digit];
        }
    }
}

/* A radix sort in place, since the table may be most of the collector's memory. The keys all differ. */
static void sort(struct mp_slot *blocks, uint32_t count)
{
    if (count <= FEW_BLOCKS) {
        insertion_sort(blocks, count);
        return;
    }
    uint64_t lowest = UINT64_MAX, highest = 0;
    for (uint32_t i = 0; i < count; i++) {
        lowest = MIN(lowest, blocks[i].key);
        highest = MAX(highest, blocks[i].key);
    }
    unsigned digit_bits = MIN(g_bit_storage(count) - 2, RADIX_BITS);
    unsigned shift = MAX(g_bit_storage(highest - lowest), digit_bits) - digit_bits;
    uint32_t next[RADIX], ends[RADIX] = {0}, end = 0;
    for (uint32_t i = 0; i < count; i++)
        ends[(blocks[i].key - lowest) >> shift]++;
    for (size_t digit = 0; digit < RADIX; digit++) {
        next[digit] = end;
        ends[digit] = end += ends[digit];
    }
    distribute(blocks, next, ends, lowest, shift);
    for (uint32_t digit = 0, start = 0; start < count; start = ends[digit++])
        sort(blocks + start, ends[digit] - start);
}

static void sort_each_region(struct mp_slot *blocks, uint32_t count)
{
    for (uint32_t first = 0, end = 1; end <= count; end++) {
        if (end == count || (blocks[end].key ^ blocks[first].key) >> MP_REGION_SHIFT) {
            sort(blocks + first, end - first);
            first = end;
        }
    }
}

static void add_cluster(struct mp_block_index *index, uint32_t first, uint32_t end)
{
    const struct mp_slot *blocks = index->blocks;
    uint64_t start = blocks[first].key, last_offset = blocks[end - 1].key - start;
    struct mp_cluster cluster = {.start = start,
                                 .size_bytes = mp_block_end(&blocks[end - 1]) - start,
                                 .first_bucket = index->buckets->len,
                                 .shift = g_bit_storage(last_offset / (end - first))};
    uint32_t bucket_count = (uint32_t)(last_offset >> cluster.shift) + 1;
    cluster.last_bucket = cluster.first_bucket + bucket_count - 1;
    g_array_set_size(index->buckets, cluster.last_bucket + 2);
    uint32_t *buckets = &g_array_index(index->buckets, uint32_t, cluster.first_bucket);
    for (uint32_t bucket = 0, block = first; bucket <= bucket_count; bucket++) {
        while (block < end && (blocks[block].key - start) >> cluster.shift < bucket)
            block++;
        buckets[bucket] = block;
    }
    g_array_append_val(index->clusters, cluster);
}

void mp_block_index_init(struct mp_block_index *index, struct mp_blocks *table)
{
    uint32_t count = (uint32_t)table->count;
    struct mp_slot *blocks = mp_blocks_flatten(table);
    sort_each_region(blocks, count);
    *index = (struct mp_block_index){
        .blocks = blocks,
        .count = count,
        .start = blocks[0].key,
        .size_bytes = mp_block_end(&blocks[count - 1]) - blocks[0].key,
        .clusters = g_array_new(false, false, sizeof(struct mp_cluster)),
        .buckets = g_array_new(false, false, sizeof(uint32_t)),
    };
    for (uint32_t first = 0, end = 1; end <= count; end++) {
        if (end == count || blocks[end].key - blocks[end - 1].key > CLUSTER_GAP_BYTES) {
            add_cluster(index, first, end);
            first = end;
        }
    }
}

void mp_block_index_destroy(struct mp_block_index *index)
{
    g_array_unref(index->clusters);
    g_array_unref(index->buckets);
}
