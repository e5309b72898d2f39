#include "core/collector/heap/blocks.h"

#include <glib.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/pipeline.h"
#include "core/collector/own_allocator.h"

enum {
    PURGE_BLOCKS = 1 << 19,
    SORTED_AT_ONCE = 1 << 13,
    SPARE_BUCKETS = 1 << 17,
    MANY_BLOCKS = 1 << 18,
    NEXT_REGION = 1 << 4, /* from a key to the next */
    MAX_BIN_BITS = 12,
    SPARE_SPANS = 1024,
    TIGHTENED_AT_ONCE = 1 << 20, /* blocks */
    WORTHWHILE_SHARE = 16,       /* of a region, that tightening must save */
};

/* How full a region is, in percent: after it has grown, if it was foreseen, and before it grows again. */
struct region_fullness {
    uint32_t least, foreseen, most;
};

static const struct region_fullness roomy = {32, 46, 55}, tight = {68, 80, 86};

static struct region_fullness fullness_of(const struct mp_blocks *blocks)
{
    return blocks->count < MANY_BLOCKS ? roomy : tight;
}

static size_t region_bytes(uint32_t bucket_count)
{
    return bucket_count * sizeof(struct mp_bucket) + sizeof(atomic_uint);
}

/* With as many more as the allocator would round up to. */
static uint32_t buckets_for(uint32_t count, uint32_t percent)
{
    size_t bytes = region_bytes(1 + count * 100 / (percent * MP_BUCKET_BLOCKS));
    return (uint32_t)((mp_own_allocator_round_up(bytes) - region_bytes(0)) / sizeof(struct mp_bucket));
}

/* How many tables have a region's buckets. It lies after them. */
static atomic_uint *users_of(const struct mp_region *region)
{
    return (atomic_uint *)(region->buckets + region->bucket_count);
}

static struct mp_region allocate_region(uint32_t bucket_count)
{
    struct mp_region region = {.buckets = g_malloc(region_bytes(bucket_count)), .bucket_count = bucket_count};
    atomic_init(users_of(&region), 1);
    return region;
}

static struct mp_region new_region(uint32_t bucket_count)
{
    struct mp_region region = allocate_region(bucket_count);
    memset(region.buckets, 0, bucket_count * sizeof *region.buckets);
    return region;
}

static void release_region(const struct mp_region *region)
{
    if (!region->is_shared || atomic_fetch_sub(users_of(region), 1) == 1)
        g_free(region->buckets);
}

void mp_region_unshare(struct mp_region *region)
{
    /* Sees the subtraction in release_region: another thread's last read comes before our first write. */
    if (*users_of(region) > 1) {
        struct mp_bucket *buckets = allocate_region(region->bucket_count).buckets;
        memcpy(buckets, region->buckets, region->bucket_count * sizeof *buckets);
        release_region(region);
        region->buckets = buckets;
    }
    region->is_shared = false;
}

void mp_blocks_init(struct mp_blocks *blocks)
{
    *blocks = (struct mp_blocks){.vacated = mp_address_set_new()};
    mp_table_init(&blocks->regions);
    mp_table_init(&blocks->sizes);
}

void mp_blocks_destroy(struct mp_blocks *blocks)
{
    MP_TABLE_EACH (&blocks->regions, slot)
        release_region(&slot->region);
    mp_table_destroy(&blocks->regions);
    mp_table_destroy(&blocks->sizes);
    g_array_unref(blocks->vacated);
    g_free(blocks->sorted);
}

static struct mp_table copy_table(struct mp_table table)
{
    table.slots = g_memdup2(table.slots, table.capacity * sizeof *table.slots);
    return table;
}

struct mp_blocks *mp_blocks_copy(struct mp_blocks *blocks)
{
    MP_TABLE_EACH (&blocks->regions, slot) {
        slot->region.is_shared = true;
        atomic_fetch_add(users_of(&slot->region), 1);
    }
    struct mp_blocks *copy = g_new(struct mp_blocks, 1);
    *copy = (struct mp_blocks){.regions = copy_table(blocks->regions),
                               .count = blocks->count,
                               .sizes = copy_table(blocks->sizes),
                               .vacated = mp_address_set_new()};
    return copy;
}

void mp_blocks_free(void *copy)
{
    mp_blocks_destroy(copy);
    g_free(copy);
}

static bool may_reach(const struct mp_blocks *blocks, const struct mp_slot *slot, const GArray *set)
{
    uint64_t start = mp_blocks_address(slot->key, 0) & ~UINT64_C(1), next = start + (1 << MP_REGION_SHIFT);
    const struct mp_region *after = mp_blocks_region(blocks, next);
    /* Only where the next region is empty can a block go on beyond it. */
    return !after || !after->count ||
           mp_address_set_bytes_in(set, (struct mp_span){start, next + (1 << MP_REGION_SHIFT)});
}

static bool has_buckets(struct mp_slot *slot, void *unused G_GNUC_UNUSED)
{
    return slot->region.buckets != NULL;
}

/* Its entry stays until has_buckets filters it out. */
static void drop_region(struct mp_blocks *blocks, struct mp_region *region)
{
    blocks->count -= region->count;
    release_region(region);
    region->buckets = NULL;
}

void mp_blocks_keep_within(struct mp_blocks *blocks, const GArray *set)
{
    MP_TABLE_EACH (&blocks->regions, slot)
        if (!may_reach(blocks, slot, set))
            drop_region(blocks, &slot->region);
    mp_table_filter(&blocks->regions, has_buckets, NULL);
}

static void add_vacated(struct mp_blocks *blocks, uint64_t address, uint64_t size)
{
    mp_address_set_add(blocks->vacated, (struct mp_span){address, address + size});
    if (blocks->vacated->len > 2 * blocks->joined_count + SPARE_SPANS) {
        mp_address_set_sort(blocks->vacated);
        blocks->joined_count = blocks->vacated->len;
    }
}

uint64_t mp_blocks_get_size(const struct mp_blocks *blocks, uint64_t address)
{
    return mp_table_probe(&blocks->sizes, address)->number;
}

void mp_blocks_set_size(struct mp_blocks *blocks, uint64_t address, uint64_t size)
{
    struct mp_slot *slot = mp_table_probe(&blocks->sizes, address);
    if (slot->key)
        slot->number = size;
    else
        mp_table_fill(&blocks->sizes, slot, (struct mp_slot){.key = address, .number = size});
}

void mp_blocks_drop_size(struct mp_blocks *blocks, uint64_t address)
{
    struct mp_slot *slot = mp_table_probe(&blocks->sizes, address);
    if (slot->number >= MP_LARGE_BLOCK_BYTES)
        add_vacated(blocks, address, slot->number);
    mp_table_remove(&blocks->sizes, slot);
}

static struct mp_bucket *next_bucket(const struct mp_region *region, struct mp_bucket *bucket)
{
    return ++bucket == region->buckets + region->bucket_count ? region->buckets : bucket;
}

struct mp_bucket *mp_blocks_find_further(struct mp_home home, uint64_t address)
{
    for (struct mp_bucket *bucket = home.bucket;
         bucket->passed && (bucket = next_bucket(home.region, bucket)) != home.bucket;)
        if (mp_bucket_match(bucket, mp_blocks_tag(address)))
            return bucket;
    return NULL;
}

void mp_blocks_unpass(struct mp_home home, const struct mp_bucket *bucket)
{
    for (struct mp_bucket *passed = home.bucket; passed != bucket; passed = next_bucket(home.region, passed))
        passed->passed--;
}

/* The region has room, and no block at that address. */
MP_INLINE struct mp_bucket_entry *occupy_free_lane(struct mp_blocks *blocks, struct mp_region *region,
                                                   uint64_t address)
{
    struct mp_bucket *bucket = mp_region_bucket(region, address);
    for (; MP_UNLIKELY(!mp_bucket_match(bucket, 0)); bucket = next_bucket(region, bucket))
        bucket->passed++;
    return mp_blocks_occupy(blocks, region, bucket, address);
}

static void resize(struct mp_blocks *blocks, struct mp_region *region, uint32_t bucket_count)
{
    const struct mp_region old = *region;
    *region = new_region(bucket_count);
    blocks->homes_moved = true;
    blocks->count -= old.count;
    MP_REGION_EACH (&old, bucket, lane)
        *occupy_free_lane(blocks, region, bucket->tags[lane]) = bucket->entries[lane];
    release_region(&old);
}

/* A heap grows into a region much as it did into the last, so this spares most of the resizing. */
static void add_region(struct mp_blocks *blocks, uint64_t key)
{
    const struct mp_slot *below = mp_table_probe(&blocks->regions, key - NEXT_REGION);
    struct mp_region region =
        new_region(buckets_for(below->key ? below->region.count : 0, fullness_of(blocks).foreseen));
    mp_table_fill(&blocks->regions, mp_table_probe(&blocks->regions, key),
                  (struct mp_slot){.key = key, .region = region});
    blocks->homes_moved = true;
}

struct mp_bucket_entry *mp_blocks_insert(struct mp_blocks *blocks, uint64_t address)
{
    struct mp_region *region;
    while (!(region = mp_blocks_home(blocks, address).region))
        add_region(blocks, mp_blocks_region_key(address));
    blocks->most = MAX(blocks->most, blocks->count);
    struct region_fullness fullness = fullness_of(blocks);
    if (region->count * 100U > region->bucket_count * MP_BUCKET_BLOCKS * fullness.most)
        resize(blocks, region, buckets_for(region->count, fullness.least));
    return occupy_free_lane(blocks, region, address);
}

struct mp_block mp_blocks_find(const struct mp_blocks *blocks, uint64_t address)
{
    return mp_blocks_find_from(blocks, mp_blocks_home(blocks, address), address);
}

void mp_blocks_put(struct mp_blocks *blocks, uint64_t address, struct mp_block block)
{
    struct mp_bucket_entry *entry = mp_blocks_locate(mp_blocks_home(blocks, address), address).entry;
    mp_blocks_fill(blocks, address, entry ? entry : mp_blocks_insert(blocks, address), block);
}

void mp_blocks_trim(struct mp_blocks *blocks)
{
    /* An empty region costs more than its buckets, and any other needs at least one. */
    size_t bucket_count = 0;
    MP_TABLE_EACH (&blocks->regions, slot)
        bucket_count += slot->region.count ? slot->region.bucket_count - 1 : slot->region.bucket_count + 1;
    if (bucket_count < SPARE_BUCKETS + blocks->count / 4)
        return;

    mp_table_shrink(&blocks->sizes);
    MP_TABLE_EACH (&blocks->regions, slot) {
        struct mp_region *region = &slot->region;
        if (!region->count) {
            add_vacated(blocks, mp_blocks_address(slot->key, 0),
                        (1 << MP_REGION_SHIFT) + MP_LARGE_BLOCK_BYTES);
            drop_region(blocks, region);
            continue;
        }
        uint32_t needed = buckets_for(region->count, tight.least);
        if (!region->is_shared && needed < region->bucket_count - region->bucket_count / 4)
            resize(blocks, region, needed);
    }
    mp_table_filter(&blocks->regions, has_buckets, NULL);
}

void mp_blocks_tighten(struct mp_blocks *blocks)
{
    if (blocks->count < MANY_BLOCKS || blocks->sorted)
        return;
    size_t moved_count = 0;
    MP_TABLE_EACH (&blocks->regions, slot) {
        struct mp_region *region = &slot->region;
        uint32_t too_many = region->bucket_count - region->bucket_count / WORTHWHILE_SHARE;
        /* An empty one may be about to fill. */
        if (!region->count || region->count * 100U >= too_many * MP_BUCKET_BLOCKS * tight.most)
            continue;
        uint32_t needed = buckets_for(region->count, tight.most);
        if (needed >= too_many || *users_of(region) > 1)
            continue;
        resize(blocks, region, needed);
        mp_own_allocator_drop_tail(region->buckets, region_bytes(needed));
        if ((moved_count += region->count) > TIGHTENED_AT_ONCE)
            return;
    }
}

static int compare_keys(const void *left, const void *right)
{
    uint64_t a = ((const struct mp_slot *)left)->key, b = ((const struct mp_slot *)right)->key;
    return a < b ? -1 : a > b;
}

/* A counting sort by the high bits of the tags, which leaves few blocks out of order. */
static void copy_nearly_sorted(const struct mp_blocks *blocks, const struct mp_slot *slot,
                               struct mp_slot *copies)
{
    const struct mp_region *region = &slot->region;
    unsigned bin_bits = MIN(g_bit_storage(region->count) + 1, MAX_BIN_BITS),
             shift = MP_REGION_SHIFT - bin_bits;
    uint16_t starts[(1 << MAX_BIN_BITS) + 1];
    memset(starts, 0, ((1U << bin_bits) + 1) * sizeof *starts);
    MP_REGION_EACH (region, bucket, lane)
        starts[(bucket->tags[lane] >> shift) + 1]++;
    for (unsigned bin = 1; bin < 1U << bin_bits; bin++)
        starts[bin] += starts[bin - 1];
    MP_REGION_EACH (region, bucket, lane) {
        uint16_t tag = bucket->tags[lane];
        uint64_t address = mp_blocks_address(slot->key, tag);
        copies[starts[tag >> shift]++] = (struct mp_slot){
            .key = address, .block = mp_blocks_read(blocks, address, &bucket->entries[lane])};
    }
}

/* An insertion sort of those from `first` on into the ones before. */
static void finish_sorting(struct mp_slot *blocks, size_t first, size_t end)
{
    for (size_t i = MAX(first, 1); i < end; i++) {
        if (MP_LIKELY(blocks[i - 1].key < blocks[i].key))
            continue;
        struct mp_slot moving = blocks[i];
        size_t to = i;
        for (; to > 0 && blocks[to - 1].key > moving.key; to--)
            blocks[to] = blocks[to - 1];
        blocks[to] = moving;
    }
}

/* Neighbouring regions, and the index of their first block. */
struct region_run {
    const struct mp_slot *first, *end;
    size_t start;
};

struct block_sorting {
    struct mp_blocks *blocks;
    struct region_run runs[MP_PIPELINE_SLOTS];
    size_t purged;
};

static void sort_run(void *context, unsigned number)
{
    const struct block_sorting *sorting = context;
    const struct region_run *run = &sorting->runs[number];
    struct mp_slot *sorted = sorting->blocks->sorted + run->start;
    size_t count = 0;
    for (const struct mp_slot *slot = run->first; slot != run->end; count += slot++->region.count) {
        if (slot->region.count)
            copy_nearly_sorted(sorting->blocks, slot, sorted + count);
        finish_sorting(sorted, count, count + slot->region.count);
    }
}

static void release_run(void *context, unsigned number)
{
    struct block_sorting *sorting = context;
    const struct region_run *run = &sorting->runs[number];
    for (const struct mp_slot *slot = run->first; slot != run->end; slot++)
        release_region(&slot->region);
    /* Tables go back to the system as the array fills, or the two would add up. */
    if (run->start - sorting->purged > PURGE_BLOCKS && sorting->blocks->count > 2 * PURGE_BLOCKS) {
        mp_own_allocator_purge();
        sorting->purged = run->start;
    }
}

/* Then their blocks lie among each other. */
static bool differ_only_in_oddness(const struct mp_slot *region, const struct mp_slot *other)
{
    return (region->key ^ other->key) == 1;
}

const struct mp_slot *mp_blocks_sort(struct mp_blocks *blocks)
{
    struct mp_table regions = blocks->regions;
    size_t region_count = 0, count = 0;
    MP_TABLE_EACH (&regions, slot)
        regions.slots[region_count++] = *slot;
    qsort(regions.slots, region_count, sizeof *regions.slots, compare_keys);

    blocks->sorted = g_new(struct mp_slot, blocks->count + 1);
    struct block_sorting sorting = {.blocks = blocks};
    struct mp_pipeline *pipeline =
        mp_pipeline_new(sort_run, release_run, &sorting, 2 * (size_t)SORTED_AT_ONCE);
    for (const struct mp_slot *slot = regions.slots, *end = slot + region_count; slot != end;) {
        struct region_run run = {.first = slot, .start = count};
        while (slot != end && (count - run.start < SORTED_AT_ONCE || differ_only_in_oddness(slot - 1, slot)))
            count += slot++->region.count;
        run.end = slot;
        sorting.runs[mp_pipeline_slot(pipeline)] = run;
        mp_pipeline_add(pipeline, count - run.start);
    }
    mp_pipeline_free(pipeline);
    mp_table_destroy(&regions);
    mp_table_init(&blocks->regions);
    return blocks->sorted;
}

static bool are_coprime(size_t a, size_t b)
{
    return b ? are_coprime(b, a % b) : a == 1;
}

/* In the table's own order, a walk that fills another would take quadratic time: see mp_table_filter. */
static size_t scattering_stride(size_t capacity)
{
    size_t stride = capacity * (MP_GOLDEN_RATIO >> 32) >> 32;
    while (!are_coprime(capacity, stride))
        stride++;
    return stride;
}

bool mp_blocks_next(const struct mp_blocks *blocks, struct mp_blocks_walk *walk)
{
    if (blocks->sorted) {
        if (walk->slot == blocks->count)
            return false;
        walk->address = blocks->sorted[walk->slot].key;
        walk->block = blocks->sorted[walk->slot++].block;
        return true;
    }
    size_t capacity = blocks->regions.capacity;
    if (!walk->stride)
        walk->stride = scattering_stride(capacity);
    for (; walk->slot < capacity; walk->slot++, walk->position = 0) {
        const struct mp_slot *slot = &blocks->regions.slots[walk->slot * walk->stride % capacity];
        if (!slot->key || !slot->region.count)
            continue;
        while (walk->position < slot->region.bucket_count * (size_t)MP_BUCKET_BLOCKS) {
            struct mp_bucket *bucket = &slot->region.buckets[walk->position / MP_BUCKET_BLOCKS];
            size_t lane = walk->position++ % MP_BUCKET_BLOCKS;
            if (bucket->tags[lane]) {
                walk->address = mp_blocks_address(slot->key, bucket->tags[lane]);
                walk->block = mp_blocks_read(blocks, walk->address, &bucket->entries[lane]);
                return true;
            }
        }
    }
    return false;
}
