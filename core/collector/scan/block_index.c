#include "core/collector/scan/block_index.h"

enum {
    CLUSTER_GAP_BYTES = 16 << 20,
    LEAP_BLOCKS = 256,
    GROUP_WORDS = 64,
    TOP_BYTE = 5,           /* of an address */
    MAX_COOKIE_BYTES = 256, /* an array's count is padded to the alignment of its elements */
    LOW_TAG_LIMIT = 16,
    MAX_TAGGED_OFFSET = 256,
};

typedef uint8_t byte_lanes __attribute__((vector_size(16)));

static void add_top_byte(struct mp_block_index *index, uint64_t address)
{
    uint8_t byte = (uint8_t)(address >> 8 * TOP_BYTE);
    if (byte && index->top_byte_count < MP_MAX_TOP_BYTES &&
        !memchr(index->top_bytes, byte, index->top_byte_count))
        index->top_bytes[index->top_byte_count++] = byte;
}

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
    add_top_byte(index, start);
    add_top_byte(index, start + last_offset);
    uint64_t megabytes =
        ((start % (1 << MP_MEGABYTE_SHIFT) + cluster.size_bytes - 1) >> MP_MEGABYTE_SHIFT) + 1;
    for (uint64_t i = 0; i < MIN(megabytes, MP_MEGABYTES); i++)
        index->occupied[((start >> MP_MEGABYTE_SHIFT) + i) % MP_MEGABYTES] = 1;
}

void mp_block_index_init(struct mp_block_index *index, const struct mp_scan_job *job)
{
    const struct mp_slot *blocks = job->blocks;
    uint32_t count = job->block_count;
    *index = (struct mp_block_index){
        .job = job,
        .address_mask = (UINT64_C(1) << CLAMP(g_bit_storage(mp_block_end(&blocks[count - 1])), 47, 63)) - 1,
        .lacks_headers = mp_scan_job_lacks_headers(job),
        .asking = g_new0(GMutex, 1),
        .sequences = g_hash_table_new(NULL, NULL),
        .empty_arrays = g_hash_table_new(NULL, NULL),
        .blocks = blocks,
        .count = count,
        .occupied = g_malloc0(MP_MEGABYTES),
        .clusters = g_array_new(false, false, sizeof(struct mp_cluster)),
        .buckets = g_array_new(false, true, sizeof(uint32_t)),
    };
    for (uint32_t first = 0, end = 1; end <= count; end++) {
        while (count - end > LEAP_BLOCKS &&
               blocks[end + LEAP_BLOCKS].key - blocks[end - 1].key <= CLUSTER_GAP_BYTES)
            end += LEAP_BLOCKS;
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
    g_free(index->asking);
    g_hash_table_unref(index->sequences);
    g_hash_table_unref(index->empty_arrays);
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

/* The last block that starts at or before `address`, or else the first. */
MP_INLINE uint32_t nearest_in(const struct mp_block_index *index, const uint32_t *bucket, uint64_t address)
{
    return MAX(mp_block_index_after(index, bucket[0], bucket[1], address), 1) - 1;
}

uint32_t mp_block_index_find(const struct mp_block_index *index, uint64_t address)
{
    uint32_t block = nearest_in(index, bucket_of(index, address), address);
    const struct mp_slot *slot = &index->blocks[block];
    return address >= slot->key && address < mp_block_end(slot) ? block : MP_NO_BLOCK;
}

static int compare_with_range(const void *address, const void *range)
{
    struct mp_span span = ((const struct mp_mapped_range *)range)->span;
    return *(const uint64_t *)address < span.start ? -1 : *(const uint64_t *)address >= span.end;
}

/* The program's own mappings are not the allocator's, so no block there has gone unrecorded. */
static bool may_have_unrecorded_block(const struct mp_scan_job *job, uint64_t address)
{
    const GArray *ranges = job->ranges;
    return job->gap && !(ranges->len && bsearch(&address, ranges->data, ranges->len,
                                                sizeof(struct mp_mapped_range), compare_with_range));
}

bool mp_block_index_is_undivided(const struct mp_block_index *index, struct mp_span span)
{
    uint32_t block = mp_block_index_find(index, span.start);
    if (block != MP_NO_BLOCK)
        return mp_block_end(&index->blocks[block]) >= span.end;
    uint32_t next = mp_block_index_after(index, 0, index->count, span.start);
    return !may_have_unrecorded_block(index->job, span.start) &&
           (next == index->count || index->blocks[next].key >= span.end);
}

bool mp_block_index_is_empty_array(const struct mp_block_index *index, uint32_t block)
{
    static const uint8_t zeros[MAX_COOKIE_BYTES];
    const struct mp_scan_job *job = index->job;
    const struct mp_slot *slot = &index->blocks[block];
    uint64_t size = mp_block_size(&slot->block);
    if (size < sizeof(uint64_t) || size > MAX_COOKIE_BYTES || size & (size - 1) || slot->key % size ||
        !mp_scan_accounts_may_be_array(&job->accounts, &slot->block))
        return false;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(index->asking);
    void *is_empty;
    if (!g_hash_table_lookup_extended(index->empty_arrays, slot, NULL, &is_empty)) {
        uint8_t cookie[MAX_COOKIE_BYTES];
        mp_remote_read(&job->layout->remote, slot->key, cookie, size);
        is_empty = GINT_TO_POINTER(memcmp(cookie, zeros, size) == 0);
        g_hash_table_insert(index->empty_arrays, (void *)slot, is_empty);
    }
    return is_empty != NULL;
}

/* A NaN is so rare in data that one may point to any word of a block. A small negative number is not rare. */
static bool is_tagged_pointer(uint64_t word, uint64_t offset)
{
    if ((int64_t)word >> 47 == -1)
        return false;
    bool is_nan = (word >> 52 & 0x7ff) == 0x7ff;
    return offset < LOW_TAG_LIMIT || (offset % sizeof word == 0 && (offset < MAX_TAGGED_OFFSET || is_nan));
}

MP_INLINE uint32_t target_of(const struct mp_block_index *index, const uint32_t *bucket, uint64_t word)
{
    uint64_t address = word & index->address_mask;
    uint32_t block = nearest_in(index, bucket, address);
    const struct mp_slot *slot = &index->blocks[block];
    uint64_t offset = address - slot->key, size = mp_block_end(slot) - slot->key;
    if (MP_UNLIKELY(word != address) && !is_tagged_pointer(word, offset))
        return MP_NO_BLOCK;
    if (MP_UNLIKELY(offset == size) && mp_block_index_is_empty_array(index, block))
        return block;
    return offset < size ? block : MP_NO_BLOCK;
}

uint64_t *mp_block_index_sift(const struct mp_block_index *restrict index, const uint64_t *words,
                              size_t count, uint64_t *copies)
{
    for (; count >= MP_FEW_WORDS; words += MP_FEW_WORDS, count -= MP_FEW_WORDS) {
        /* Most large spans have hardly any. */
        unsigned any = mp_block_index_may_point(index, *words);
        if (!any) {
#pragma GCC unroll MP_FEW_WORDS
            for (size_t i = 1; i < MP_FEW_WORDS; i++)
                any |= mp_block_index_may_point(index, words[i]);
        }
        if (any)
            copies = mp_block_index_sift_few(index, words, MP_FEW_WORDS, copies);
    }
    return mp_block_index_sift_few(index, words, count, copies);
}

MP_INLINE byte_lanes load_lanes(const uint8_t *bytes)
{
    byte_lanes lanes;
    memcpy(&lanes, bytes, sizeof lanes);
    return lanes;
}

/*
 * Whether an unaligned word that starts in these 64 bytes has either top byte and, if `strictly`, two zeros
 * after it.
 */
MP_INLINE bool has_top_byte(const uint8_t *bytes, uint8_t one, uint8_t other, bool strictly)
{
    const byte_lanes unaligned = {0, 255, 255, 255, 255, 255, 255, 255, 0, 255, 255, 255, 255, 255, 255, 255};
    byte_lanes found = {0};
#pragma GCC unroll 4
    for (size_t i = 0; i < 4; i++) {
        const uint8_t *top = bytes + TOP_BYTE + i * sizeof found;
        byte_lanes matches = (byte_lanes)((load_lanes(top) == one) | (load_lanes(top) == other));
        found |=
            strictly ? matches & (byte_lanes)((load_lanes(top + 1) | load_lanes(top + 2)) == 0) : matches;
    }
    return mp_lane_bits((mp_lanes)(found & unaligned) != 0) != 0;
}

uint32_t *mp_block_index_sift_unaligned(const struct mp_block_index *index, const uint8_t *bytes,
                                        size_t size_bytes, uint32_t *offsets)
{
    enum { STEP_BYTES = 64 };
    const uint8_t *tops = index->top_bytes;
    const unsigned top_count = index->top_byte_count;
    const uint8_t first = tops[0], second = tops[top_count > 1];
    for (size_t start = 0; top_count && start + sizeof(uint64_t) < size_bytes; start += STEP_BYTES) {
        const uint8_t *step = bytes + start;
        bool any = has_top_byte(step, first, second, false) && has_top_byte(step, first, second, true);
        for (unsigned i = 2; MP_UNLIKELY(i < top_count); i += 2)
            any |= has_top_byte(step, tops[i], tops[MIN(i + 1, top_count - 1)], true);
        for (size_t at = start; any && at < start + STEP_BYTES && at + sizeof(uint64_t) <= size_bytes; at++) {
            uint64_t word;
            memcpy(&word, bytes + at, sizeof word);
            *offsets = (uint32_t)at;
            offsets += (at % sizeof word != 0) & ((word >> 8 * TOP_BYTE) - 1 < UINT8_MAX) &
                       mp_block_index_may_point(index, word);
        }
    }
    return offsets;
}

/*
 * A std::vector, or an iterator of a std::deque, is three words: the start of a block and a place in it, and
 * then its end. Where blocks have no headers, that end would keep the next block reachable.
 */
static bool is_sequence_bounds(const struct mp_block_index *index, uint32_t block, const uint64_t *words)
{
    const struct mp_slot *slot = &index->blocks[block];
    if (block + 1 == index->count || slot[1].key != words[2] || MIN(words[0], words[1]) != slot->key ||
        words[1] > words[2])
        return false;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(index->asking);
    void *account = GUINT_TO_POINTER(slot->block.account_id), *is_sequence;
    if (!g_hash_table_lookup_extended(index->sequences, account, NULL, &is_sequence)) {
        is_sequence =
            GINT_TO_POINTER(mp_scan_accounts_is_sequence(&index->job->accounts, slot->block.account_id));
        g_hash_table_insert(index->sequences, account, is_sequence);
    }
    return is_sequence != NULL;
}

/* Each step is taken for a whole group, so that its cache misses overlap. */
void mp_block_index_find_all(const struct mp_block_index *restrict index, uint64_t *restrict words,
                             size_t count)
{
    const uint64_t *end = words + count;
    for (uint64_t *word = words; word < end;) {
        const uint64_t *group = word;
        size_t group_count = MIN((size_t)(end - group), GROUP_WORDS);
        const uint32_t *buckets[GROUP_WORDS];
        for (size_t i = 0; i < group_count; i++)
            __builtin_prefetch(buckets[i] = bucket_of(index, group[i] & index->address_mask));
        for (size_t i = 0; i < group_count; i++) {
            __builtin_prefetch(&index->blocks[MAX(buckets[i][0], 1) - 1]);
            __builtin_prefetch(&index->blocks[buckets[i][1]]);
        }
        while (word < group + group_count) {
            uint32_t block = target_of(index, buckets[word - group], *word);
            if (MP_UNLIKELY(index->lacks_headers) && block != MP_NO_BLOCK && end - word > 2 &&
                word[2] == mp_block_end(&index->blocks[block]) && is_sequence_bounds(index, block, word)) {
                *word++ = block;
                *word++ = block;
            }
            *word++ = block;
        }
    }
}
