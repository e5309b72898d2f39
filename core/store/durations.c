#include "core/store/durations.h"

#include <glib.h>

#include "core/store/hot.h"

#define MP_ZONE_BUCKET_FIELDS(X) \
    X(INTEGER, place_id) \
    X(INTEGER, min_ns) \
    X(INTEGER, count)
MP_DEFINE_STATEMENT(
    zone_bucket, "INSERT INTO zone_buckets VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET count = count + ?3",
    MP_ZONE_BUCKET_FIELDS)

enum { RECENT_TALLIES = 4096, BUCKET_BITS = 16, STEP_BITS = 5, NODE_STRIDE = 181 };

struct tally {
    uint64_t key; /* the zone node above the bucket */
    uint64_t count;
};

/* A hash table is too slow to visit for each zone, so a small table of recent keys stands before it. */
struct mp_durations {
    bool has_counts;
    struct tally recent[RECENT_TALLIES];
    GHashTable *counts; /* by key */
};

struct mp_durations *mp_durations_new(void)
{
    struct mp_durations *durations = g_new0(struct mp_durations, 1);
    durations->counts = g_hash_table_new(NULL, NULL);
    return durations;
}

void mp_durations_free(struct mp_durations *durations)
{
    g_hash_table_destroy(durations->counts);
    g_free(durations);
}

static void evict(struct mp_durations *durations, struct tally *tally)
{
    /* A suspension has no node. */
    if (!tally->count || tally->key >> BUCKET_BITS == 0) {
        tally->count = 0;
        return;
    }
    void *key = GSIZE_TO_POINTER(tally->key);
    size_t count = GPOINTER_TO_SIZE(g_hash_table_lookup(durations->counts, key)) + tally->count;
    g_hash_table_insert(durations->counts, key, GSIZE_TO_POINTER(count));
    tally->count = 0;
}

static unsigned bucket_of(uint64_t duration_ns)
{
    unsigned shift = (63 ^ __builtin_clzll(duration_ns | 1 << STEP_BITS)) - STEP_BITS;
    return (shift << STEP_BITS) + (duration_ns >> shift);
}

static int64_t bucket_min_ns(unsigned bucket)
{
    unsigned shift = MAX(bucket >> STEP_BITS, 1) - 1;
    return (uint64_t)(bucket - (shift << STEP_BITS)) << shift;
}

MP_HOT void mp_durations_add(struct mp_durations *durations, const struct mp_zone_batch *batch)
{
    durations->has_counts |= batch->count > 0;
    for (const struct mp_zone_row *row = batch->rows, *end = row + batch->count; row != end; row++) {
        mp_prefetch_ahead(row);
        unsigned bucket = bucket_of(row->duration_ns);
        uint64_t key = (uint64_t)row->node_id << BUCKET_BITS | bucket;
        struct tally *tally = &durations->recent[(row->node_id * NODE_STRIDE + bucket) % RECENT_TALLIES];
        if (G_UNLIKELY(tally->key != key)) {
            evict(durations, tally);
            tally->key = key;
        }
        tally->count++;
    }
}

void mp_durations_flush(struct mp_durations *durations, struct mp_store *store)
{
    if (!durations->has_counts)
        return;
    durations->has_counts = false;
    for (size_t i = 0; i < RECENT_TALLIES; i++)
        evict(durations, &durations->recent[i]);
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, durations->counts);
    for (void *key, *count; g_hash_table_iter_next(&iterator, &key, &count);)
        MP_STORE(store, zone_bucket, .place_id = GPOINTER_TO_SIZE(key) >> BUCKET_BITS,
                 .min_ns = bucket_min_ns(GPOINTER_TO_SIZE(key) % (1 << BUCKET_BITS)),
                 .count = GPOINTER_TO_SIZE(count));
    g_hash_table_remove_all(durations->counts);
}
