#include "core/store/histograms.h"

#include "core/store/estimate.h"
#include "core/store/hot.h"
#include "core/store/scan.h"

enum { RECENT_BITS = 12, BUCKET_BITS = 16, DURATION_STEP_BITS = 5 };

struct tally {
    uint64_t key;          /* the owner, which is an account, pool or place, above the bucket */
    uint64_t count, bytes; /* a move subtracts, so they may wrap */
};

/* A hash table is too slow to visit for each event, so a small table of recent keys stands before it. */
struct tallies {
    struct tally recent[1 << RECENT_BITS];
    GHashTable *others;
};

struct mp_histograms {
    struct mp_statements *statements;
    struct tallies sizes, durations;
    struct tallies estimates; /* under --sample, these count in place of `sizes`, except for tracked blocks */
    GHashTable *pool_of_account, *first_account_of_pool;
    GArray *stand_ins; /* by account, once its pool is known: that pool's first, which keeps tallies few */
    uint64_t sample_bytes;
};

static GHashTable *new_tally_table(void)
{
    return g_hash_table_new_full(NULL, NULL, NULL, g_free);
}

struct mp_histograms *mp_histograms_new(struct mp_statements *statements)
{
    struct mp_histograms *histograms = g_new0(struct mp_histograms, 1);
    histograms->statements = statements;
    histograms->sizes.others = new_tally_table();
    histograms->estimates.others = new_tally_table();
    histograms->durations.others = new_tally_table();
    histograms->pool_of_account = g_hash_table_new(NULL, NULL);
    histograms->first_account_of_pool = g_hash_table_new(NULL, NULL);
    histograms->stand_ins = g_array_new(false, true, sizeof(uint32_t));
    return histograms;
}

void mp_histograms_free(struct mp_histograms *histograms)
{
    g_hash_table_destroy(histograms->sizes.others);
    g_hash_table_destroy(histograms->estimates.others);
    g_hash_table_destroy(histograms->durations.others);
    g_hash_table_destroy(histograms->pool_of_account);
    g_hash_table_destroy(histograms->first_account_of_pool);
    g_array_unref(histograms->stand_ins);
    g_free(histograms);
}

static void add_to_table(GHashTable *table, struct tally addition)
{
    if (addition.count == 0 && addition.bytes == 0)
        return;
    struct tally *tally = g_hash_table_lookup(table, GSIZE_TO_POINTER(addition.key));
    if (tally) {
        tally->count += addition.count;
        tally->bytes += addition.bytes;
    } else {
        g_hash_table_insert(table, GSIZE_TO_POINTER(addition.key), g_memdup2(&addition, sizeof addition));
    }
}

static inline void add(struct tallies *tallies, uint64_t owner, unsigned bucket, uint64_t count,
                       uint64_t bytes)
{
    uint64_t key = owner << BUCKET_BITS | bucket;
    struct tally *tally = &tallies->recent[key * 0x9e3779b97f4a7c15 >> (64 - RECENT_BITS)];
    if (G_UNLIKELY(tally->key != key)) {
        add_to_table(tallies->others, *tally);
        *tally = (struct tally){.key = key};
    }
    tally->count += count;
    tally->bytes += bytes;
}

/* Leaves everything in `others`. */
static void gather(struct tallies *tallies)
{
    for (size_t i = 0; i < G_N_ELEMENTS(tallies->recent); i++) {
        struct tally *tally = &tallies->recent[i];
        if (tally->key) {
            add_to_table(tallies->others, *tally);
            *tally = (struct tally){0};
        }
    }
}

static unsigned size_bucket(uint64_t size)
{
    return 63 ^ __builtin_clzll(size * 2 + 1);
}

static int64_t bucket_min_size(unsigned bucket)
{
    return (1ULL << bucket) / 2;
}

static unsigned duration_bucket(uint64_t duration_ns)
{
    unsigned shift = (63 ^ __builtin_clzll(duration_ns | 1 << DURATION_STEP_BITS)) - DURATION_STEP_BITS;
    return (shift << DURATION_STEP_BITS) + (duration_ns >> shift);
}

static int64_t bucket_min_ns(unsigned bucket)
{
    unsigned shift = MAX(bucket >> DURATION_STEP_BITS, 1) - 1;
    return (uint64_t)(bucket - (shift << DURATION_STEP_BITS)) << shift;
}

static void add_block(struct mp_histograms *histograms, uint64_t id, uint64_t account_id, uint64_t size,
                      int sign)
{
    const GArray *stand_ins = histograms->stand_ins;
    if (account_id < stand_ins->len && g_array_index(stand_ins, uint32_t, account_id))
        account_id = g_array_index(stand_ins, uint32_t, account_id);
    add(&histograms->sizes, account_id, size_bucket(size), sign, sign * size);
    if (G_UNLIKELY(histograms->sample_bytes)) {
        struct mp_estimate estimate = mp_estimate_block(histograms->sample_bytes, id, size);
        add(&histograms->estimates, account_id, size_bucket(size), sign * estimate.count,
            sign * estimate.bytes);
    }
}

MP_HOT void mp_histograms_add_allocations(struct mp_histograms *histograms,
                                          const struct mp_allocation_batch *batch)
{
    histograms->sample_bytes =
        mp_statements_run_sql(histograms->statements, "SELECT sample_bytes FROM capture_info");
    for (size_t i = 0, count = batch->count; i < count; i++) {
        mp_prefetch_ahead(&batch->rows[i]);
        add_block(histograms, batch->first_id + i, batch->rows[i].account_id, batch->rows[i].size, 1);
    }
}

MP_HOT void mp_histograms_add_zones(struct mp_histograms *histograms, const struct mp_zone_batch *batch)
{
    for (uint32_t i = 0; i < batch->count; i++)
        add(&histograms->durations, batch->rows[i].place_id, duration_bucket(batch->rows[i].duration_ns), 1,
            0);
}

static void move_in_block(struct mp_histograms *histograms, struct mp_events *events, uint64_t block,
                          GHashTable *new_accounts)
{
    struct mp_filter filter = mp_filter_all();
    mp_filter_narrow(&filter, MP_ALLOCATION_ID, block * MP_BLOCK_ROWS, (block + 1) * MP_BLOCK_ROWS - 1);
    struct mp_scan *scan = mp_scan_allocations(events, &filter);
    for (struct mp_selection found; mp_scan_next(scan, &found);) {
        const uint64_t *ids = mp_scan_column(scan, MP_ALLOCATION_ID);
        for (uint32_t i = 0; i < found.count; i++) {
            uint32_t row = found.rows[i];
            void *new_account = g_hash_table_lookup(new_accounts, GSIZE_TO_POINTER(ids[row]));
            if (!new_account)
                continue;
            uint64_t size = mp_scan_column(scan, MP_ALLOCATION_SIZE)[row];
            add_block(histograms, ids[row], mp_scan_column(scan, MP_ALLOCATION_ACCOUNT_ID)[row], size, -1);
            add_block(histograms, ids[row], GPOINTER_TO_SIZE(new_account), size, 1);
        }
    }
    mp_scan_finish(scan, mp_statements_error_slot(histograms->statements));
}

void mp_histograms_move(struct mp_histograms *histograms, const struct mp_change_row *moves, uint32_t count)
{
    g_autoptr(GHashTable) new_accounts = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) seen_blocks = g_hash_table_new(NULL, NULL);
    for (uint32_t i = 0; i < count; i++)
        g_hash_table_insert(new_accounts, GSIZE_TO_POINTER(moves[i].allocation_id),
                            GSIZE_TO_POINTER(moves[i].value));

    struct mp_events *events = mp_events_new(histograms->statements->db);
    for (uint32_t i = 0; i < count; i++) {
        uint64_t block = moves[i].allocation_id / MP_BLOCK_ROWS;
        if (g_hash_table_add(seen_blocks, GSIZE_TO_POINTER(block)))
            move_in_block(histograms, events, block, new_accounts);
    }
    mp_events_free(events);
}

static void choose_stand_in(struct mp_histograms *histograms, uint32_t account_id, void *pool)
{
    if (!g_hash_table_contains(histograms->first_account_of_pool, pool))
        g_hash_table_insert(histograms->first_account_of_pool, pool, GUINT_TO_POINTER(account_id));
    if (account_id >= histograms->stand_ins->len)
        g_array_set_size(histograms->stand_ins, account_id + 1);
    g_array_index(histograms->stand_ins, uint32_t, account_id) =
        GPOINTER_TO_UINT(g_hash_table_lookup(histograms->first_account_of_pool, pool));
}

/* Gives the pool's id times two, plus one if the account's blocks are tracked. */
static uint64_t pool_of(struct mp_histograms *histograms, uint64_t account_id)
{
    void *pool = g_hash_table_lookup(histograms->pool_of_account, GSIZE_TO_POINTER(account_id));
    if (!pool) {
        sqlite3_stmt *query = MP_BIND(histograms->statements,
                                      "SELECT s.pool_id * 2 + s.tracked FROM accounts a"
                                      " JOIN site_totals s ON s.id = a.site_id WHERE a.id = ?",
                                      account_id);
        pool = GSIZE_TO_POINTER(mp_statements_run(histograms->statements, query));
        g_hash_table_insert(histograms->pool_of_account, GSIZE_TO_POINTER(account_id), pool);
        if (pool)
            choose_stand_in(histograms, account_id, pool);
    }
    return GPOINTER_TO_SIZE(pool);
}

static unsigned bucket_of(const struct tally *tally)
{
    return tally->key % (1 << BUCKET_BITS);
}

static void add_by_pool(struct mp_histograms *histograms, struct tallies *by_account, GHashTable *by_pool)
{
    GHashTableIter iterator;
    struct tally *tally;
    gather(by_account);
    g_hash_table_iter_init(&iterator, by_account->others);
    while (g_hash_table_iter_next(&iterator, NULL, (void **)&tally)) {
        uint64_t pool = pool_of(histograms, tally->key >> BUCKET_BITS);
        bool is_estimated = histograms->sample_bytes && pool % 2 == 0;
        tally->key = pool / 2 << BUCKET_BITS | bucket_of(tally);
        if (is_estimated == (by_account == &histograms->estimates))
            add_to_table(by_pool, *tally);
    }
    g_hash_table_remove_all(by_account->others);
}

static void flush_sizes(struct mp_histograms *histograms)
{
    struct mp_statements *statements = histograms->statements;
    g_autoptr(GHashTable) by_pool = new_tally_table();
    add_by_pool(histograms, &histograms->sizes, by_pool);
    if (histograms->sample_bytes)
        add_by_pool(histograms, &histograms->estimates, by_pool);

    GHashTableIter iterator;
    struct tally *tally;
    bool lowered = false;
    g_hash_table_iter_init(&iterator, by_pool);
    while (g_hash_table_iter_next(&iterator, NULL, (void **)&tally)) {
        lowered |= (int64_t)tally->count < 0;
        mp_statements_run(statements,
                          MP_BIND(statements,
                                  "INSERT INTO size_buckets VALUES (?1, ?2, ?3, ?4)"
                                  " ON CONFLICT DO UPDATE SET count = count + ?3, bytes = bytes + ?4",
                                  tally->key >> BUCKET_BITS, bucket_min_size(bucket_of(tally)), tally->count,
                                  tally->bytes));
    }
    if (lowered)
        mp_statements_run_sql(statements, "DELETE FROM size_buckets WHERE count <= 0");
}

static void flush_durations(struct mp_histograms *histograms)
{
    struct mp_statements *statements = histograms->statements;
    GHashTableIter iterator;
    struct tally *tally;

    gather(&histograms->durations);
    g_hash_table_iter_init(&iterator, histograms->durations.others);
    while (g_hash_table_iter_next(&iterator, NULL, (void **)&tally))
        mp_statements_run(statements,
                          MP_BIND(statements,
                                  "INSERT INTO zone_buckets VALUES (?1, ?2, ?3)"
                                  " ON CONFLICT DO UPDATE SET count = count + ?3",
                                  tally->key >> BUCKET_BITS, bucket_min_ns(bucket_of(tally)), tally->count));
    g_hash_table_remove_all(histograms->durations.others);
}

void mp_histograms_flush(struct mp_histograms *histograms)
{
    flush_sizes(histograms);
    flush_durations(histograms);
}
