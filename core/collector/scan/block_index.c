#include "core/collector/scan/block_index.h"

enum {
    CLUSTER_GAP_BYTES = 16 << 20,
    MEGABYTE_SHIFT = 20,
    MEGABYTES = 1 << 16,
    GROUP_WORDS = 64,
    SKIPPED_WORDS = 16
};

static void add_cluster(struct mp_block_index *index, uint32_t first, uint32_t end)
{
    const struct mp_slot *blocks = index->blocks;
    uint64_t start = blocks[first].key, last_offset = blocks[end - 1].key - start;
    struct mp_cluster cluster = {.start = start,
                                 .size_bytes = mp_block_end(&blocks[end - 1]) - start,
                                 .first_bucket = index->buckets->len,
                                 .shift = g_bit_storage(last_offset / (end - first))};
    cluster.bucket_count = (uint32_t)(last_offset >> cluster.shift) + 1;
    g_array_set_size(index->buckets, cluster.first_bucket + cluster.bucket_count + 1);
    uint32_t *buckets = &g_array_index(index->buckets, uint32_t, cluster.first_bucket);
    /* Counted and summed, since a merge would mispredict a branch for every block. */
    buckets[0] = first;
    for (uint32_t block = first; block < end; block++)
        buckets[((blocks[block].key - start) >> cluster.shift) + 1]++;
    for (uint32_t bucket = 1; bucket <= cluster.bucket_count; bucket++)
        buckets[bucket] += buckets[bucket - 1];
    g_array_append_val(index->clusters, cluster);
    uint64_t megabytes = ((start % (1 << MEGABYTE_SHIFT) + cluster.size_bytes - 1) >> MEGABYTE_SHIFT) + 1;
    for (uint64_t i = 0; i < MIN(megabytes, MEGABYTES); i++)
        index->occupied[((start >> MEGABYTE_SHIFT) + i) % MEGABYTES] = 1;
}

void mp_block_index_init(struct mp_block_index *index, const struct mp_slot *blocks, uint32_t count)
{
    *index = (struct mp_block_index){
        .blocks = blocks,
        .count = count,
        .occupied = g_malloc0(MEGABYTES),
        .clusters = g_array_new(false, false, sizeof(struct mp_cluster)),
        .buckets = g_array_new(false, true, sizeof(uint32_t)),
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
    g_free(index->occupied);
}

/* For an address outside every cluster it is some bucket, whose blocks then do not hold the address. */
MP_INLINE const uint32_t *bucket_of(const struct mp_block_index *index, uint64_t address)
{
    const struct mp_cluster *cluster = (const struct mp_cluster *)index->clusters->data;
    for (guint count = index->clusters->len; count > 1; count -= count / 2)
        cluster += cluster[count / 2].start <= address ? count / 2 : 0;
    uint64_t bucket = MIN((address - cluster->start) >> cluster->shift, cluster->bucket_count - 1);
    return (const uint32_t *)index->buckets->data + cluster->first_bucket + bucket;
}

MP_INLINE uint32_t find_in(const struct mp_block_index *index, const uint32_t *bucket, uint64_t address)
{
    uint32_t block = MAX(mp_block_index_after(index, bucket[0], bucket[1], address), 1) - 1;
    const struct mp_slot *slot = &index->blocks[block];
    return address - slot->key < mp_block_end(slot) - slot->key ? block : MP_NO_BLOCK;
}

uint32_t mp_block_index_find(const struct mp_block_index *index, uint64_t address)
{
    return find_in(index, bucket_of(index, address), address);
}

MP_INLINE unsigned may_point(const struct mp_block_index *index, uint64_t word)
{
    return index->occupied[(word >> MEGABYTE_SHIFT) % MEGABYTES];
}

uint64_t *mp_block_index_sift(const struct mp_block_index *restrict index, const uint64_t *words,
                              size_t count, uint64_t *copies)
{
    for (const uint64_t *end = words + count; words != end;) {
        /* Most large spans have hardly any. */
        if (end - words >= SKIPPED_WORDS) {
            unsigned any = 0;
#pragma GCC unroll SKIPPED_WORDS
            for (size_t i = 0; i < SKIPPED_WORDS; i++)
                any |= may_point(index, words[i]);
            if (!any) {
                words += SKIPPED_WORDS;
                continue;
            }
        }
        for (const uint64_t *stop = words + MIN(end - words, SKIPPED_WORDS); words != stop; words++) {
            uint64_t word = *copies = *words;
            copies += may_point(index, word) & (word != 0);
        }
    }
    return copies;
}

/* Each step is taken for a whole group, so that its cache misses overlap. */
void mp_block_index_find_all(const struct mp_block_index *index, uint64_t *addresses, size_t count)
{
    for (uint64_t *group = addresses; group < addresses + count; group += GROUP_WORDS) {
        size_t group_count = MIN((size_t)(addresses + count - group), GROUP_WORDS);
        const uint32_t *buckets[GROUP_WORDS];
        for (size_t i = 0; i < group_count; i++)
            __builtin_prefetch(buckets[i] = bucket_of(index, group[i]));
        for (size_t i = 0; i < group_count; i++) {
            __builtin_prefetch(&index->blocks[MAX(buckets[i][0], 1) - 1]);
            __builtin_prefetch(&index->blocks[buckets[i][1]]);
        }
        for (size_t i = 0; i < group_count; i++)
            group[i] = find_in(index, buckets[i], group[i]);
    }
}
