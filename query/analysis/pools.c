#include "query/analysis/pools.h"

#include "query/analysis/ids.h"
#include "query/analysis/totals.h"

void mp_block_totals_add(struct mp_block_totals *sum, const struct mp_block_totals *more)
{
    mp_amount_add(&sum->allocated, more->allocated);
    mp_amount_add(&sum->live, more->live);
    mp_amount_add(&sum->unfreed, more->unfreed);
}

void mp_block_totals_subtract(struct mp_block_totals *sum, const struct mp_block_totals *part)
{
    sum->allocated = mp_amount_less(sum->allocated, part->allocated);
    sum->live = mp_amount_less(sum->live, part->live);
    sum->unfreed = mp_amount_less(sum->unfreed, part->unfreed);
}

static void clear_pool(void *element)
{
    g_free(((struct mp_pool_total *)element)->name);
}

static int highest_peak_first(const void *left, const void *right)
{
    const struct mp_pool_total *a = left, *b = right;
    return a->peak.bytes != b->peak.bytes ? MP_COMPARE(b->peak.bytes, a->peak.bytes)
                                          : MP_COMPARE(a->id, b->id);
}

/* From the columns after the first two. */
static struct mp_block_totals read_block_totals(mp_statement *row)
{
    return (struct mp_block_totals){{sqlite3_column_int64(row, 2), sqlite3_column_int64(row, 3)},
                                    {sqlite3_column_int64(row, 4), sqlite3_column_int64(row, 5)},
                                    {sqlite3_column_int64(row, 6), sqlite3_column_int64(row, 7)}};
}

#define BLOCK_TOTALS "total_bytes, total_count, live_bytes, live_count, unfreed_bytes, unfreed_count"

/* The chosen pools by id, each with the totals of all its blocks. */
static GArray *read_pools(const mp_scope *scope, const mp_peaks *peaks, GError **error)
{
    GArray *pools = g_array_new(FALSE, FALSE, sizeof(struct mp_pool_total));
    g_array_set_clear_func(pools, clear_pool);
    g_autoptr(GHashTable) tracked_pools =
        mp_capture_has_tracked(scope->db, error) ? mp_tracked_pools(scope->db, error) : NULL;
    g_autoptr(GString) chosen = g_string_new(NULL);
    mp_where_in(chosen, "id", scope->pool_ids);
    g_autoptr(mp_statement) row = mp_sql_prepare(
        scope->db, error, "SELECT id, pool, " BLOCK_TOTALS " FROM pool_totals WHERE 1%s ORDER BY id",
        chosen->str);
    while (mp_sql_next(row, error)) {
        int64_t id = sqlite3_column_int64(row, 0);
        struct mp_pool_total pool = {.id = id,
                                     .name = g_strdup(mp_sql_text(row, 1)),
                                     .blocks = read_block_totals(row),
                                     .tracked_share = tracked_pools ? mp_tracked_share_of(tracked_pools, id)
                                                                    : MP_TRACKED_NONE,
                                     .peak = mp_peak_of_pool(peaks, id)};
        g_array_append_val(pools, pool);
    }
    return pools;
}

/* While recording, the rows of sites can lag behind those of pools, so only mixed pools go by them. */
static void split_off_tracked(GArray *pools, const mp_scope *scope, GError **error)
{
    for (guint i = 0; i < pools->len; i++) {
        struct mp_pool_total *pool = &g_array_index(pools, struct mp_pool_total, i);
        if (pool->tracked_share == MP_TRACKED_ALL) {
            pool->tracked = pool->blocks;
        } else if (pool->tracked_share == MP_TRACKED_SOME) {
            g_autoptr(mp_statement) row = mp_sql_prepare(scope->db, error,
                                                         "SELECT id, pool_id, " BLOCK_TOTALS
                                                         " FROM site_totals WHERE tracked AND pool_id = %lld",
                                                         (long long)pool->id);
            while (mp_sql_next(row, error)) {
                struct mp_block_totals site = read_block_totals(row);
                mp_block_totals_add(&pool->tracked, &site);
            }
        }
        if (scope->untracked) {
            mp_block_totals_subtract(&pool->blocks, &pool->tracked);
            pool->tracked = (struct mp_block_totals){0};
        }
    }
}

static struct mp_amount *amount_of(struct mp_block_totals *totals, enum mp_measure measure)
{
    return measure == MP_MEASURE_COUNT  ? &totals->allocated
           : measure == MP_MEASURE_LIVE ? &totals->live
                                        : &totals->unfreed;
}

/* Gives the totals of the sites. */
static GArray *add_sites(GArray *pools, const mp_scope *scope, enum mp_measure measure, GError **error)
{
    GArray *sites = mp_site_totals(scope, measure, error);
    for (guint i = 0; sites && i < sites->len; i++) {
        const struct mp_stack_total *site = &g_array_index(sites, struct mp_stack_total, i);
        struct mp_pool_total *pool = (struct mp_pool_total *)mp_row_with_id(pools, site->pool_id);
        struct mp_amount amount = {site->bytes, site->count};
        if (pool)
            mp_amount_add(amount_of(&pool->blocks, measure), amount);
        if (pool && site->tracked)
            mp_amount_add(amount_of(&pool->tracked, measure), amount);
    }
    return sites;
}

static void recount(GArray *pools, const mp_scope *scope, GArray **sites, GError **error)
{
    bool all_is_live = true;
    for (guint i = 0; i < pools->len; i++) {
        struct mp_block_totals *blocks = &g_array_index(pools, struct mp_pool_total, i).blocks;
        all_is_live &= blocks->live.count == blocks->unfreed.count;
        *blocks = (struct mp_block_totals){0};
    }
    *sites = add_sites(pools, scope, MP_MEASURE_COUNT, error);
    G_GNUC_UNUSED g_autoptr(GArray) unfreed = add_sites(pools, scope, MP_MEASURE_UNFREED, error);
    G_GNUC_UNUSED g_autoptr(GArray) live =
        all_is_live ? NULL : add_sites(pools, scope, MP_MEASURE_LIVE, error);
    for (guint i = 0; all_is_live && i < pools->len; i++) {
        struct mp_pool_total *pool = &g_array_index(pools, struct mp_pool_total, i);
        pool->blocks.live = pool->blocks.unfreed;
        pool->tracked.live = pool->tracked.unfreed;
    }
}

/* Takes the array. */
static GArray *rank(GArray *pools, const mp_scope *scope, GError **error)
{
    for (guint i = pools->len; i-- > 0;) {
        struct mp_pool_total *pool = &g_array_index(pools, struct mp_pool_total, i);
        if (scope->untracked)
            pool->tracked_share = MP_TRACKED_NONE;
        if (pool->blocks.allocated.count == 0 && pool->blocks.unfreed.count == 0 && pool->peak.bytes == 0)
            g_array_remove_index_fast(pools, i);
    }
    g_array_sort(pools, highest_peak_first);
    if (*error)
        g_clear_pointer(&pools, g_array_unref);
    return pools;
}

GArray *mp_pool_totals(const mp_scope *scope, const mp_peaks *peaks, GArray **sites, GError **error)
{
    GArray *pools = read_pools(scope, peaks, error);
    if (mp_scope_fits_summary(scope) && !scope->functions)
        split_off_tracked(pools, scope, error);
    else
        recount(pools, scope, sites, error);
    return rank(pools, scope, error);
}

GArray *mp_pools_by_peak(const mp_scope *scope, const mp_peaks *peaks, GError **error)
{
    GArray *pools = read_pools(scope, peaks, error);
    for (guint i = 0; i < pools->len; i++)
        g_array_index(pools, struct mp_pool_total, i).blocks = (struct mp_block_totals){0};
    return rank(pools, scope, error);
}
