#include "core/collector/scan/block_index.h"

enum { CLUSTER_GAP_BYTES = 16 << 20 };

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
    const struct mp_slot *blocks = mp_blocks_sort(table);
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
