#include "query/analysis/pools.h"

#include "query/analysis/totals.h"

static void clear_pool(void *element)
{
    g_free(((struct mp_pool_total *)element)->name);
}

static int highest_peak_first(const void *left, const void *right)
{
    const struct mp_pool_total *a = left, *b = right;
    return a->peak_bytes != b->peak_bytes ? MP_COMPARE(b->peak_bytes, a->peak_bytes)
                                          : MP_COMPARE(a->id, b->id);
}

static GHashTable *sum_by_pool(const mp_scope *scope, enum mp_measure measure, GError **error)
{
    g_autoptr(GArray) totals = mp_stack_totals(scope, measure, error);
    return mp_totals_by_pool(totals);
}

static void narrow_to_scope(GArray *pools, const mp_scope *scope, GError **error)
{
    g_autoptr(GHashTable) live = sum_by_pool(scope, MP_MEASURE_LIVE, error);
    g_autoptr(GHashTable) total = sum_by_pool(scope, MP_MEASURE_BYTES, error);
    g_autoptr(GHashTable) peaks = mp_pool_peaks(scope, error);
    for (guint i = pools->len; i-- > 0;) {
        struct mp_pool_total *pool = &g_array_index(pools, struct mp_pool_total, i);
        const struct mp_peak *peak = g_hash_table_lookup(peaks, GSIZE_TO_POINTER(pool->id));
        pool->live = mp_pool_amount(live, pool->id);
        pool->total = mp_pool_amount(total, pool->id);
        pool->peak_bytes = peak ? peak->bytes : 0;
        pool->peak_ns = peak ? peak->time_ns : 0;
        if (pool->total.count == 0 && pool->peak_bytes == 0)
            g_array_remove_index_fast(pools, i);
    }
}

GArray *mp_pool_totals(const mp_scope *scope, GError **error)
{
    g_autoptr(GArray) pools = g_array_new(FALSE, FALSE, sizeof(struct mp_pool_total));
    g_array_set_clear_func(pools, clear_pool);
    g_autoptr(GString) chosen = g_string_new(NULL);
    mp_where_in(chosen, "pool_id", scope->pool_ids);
    g_autoptr(mp_statement) row = mp_sql_prepare(scope->db, error,
                                                 "SELECT pool_id, pool, live_bytes, live_count, total_bytes,"
                                                 " total_count, peak_bytes, peak_ns FROM pools WHERE 1%s",
                                                 chosen->str);
    while (mp_sql_next(row, error)) {
        struct mp_pool_total pool = {.id = sqlite3_column_int64(row, 0),
                                     .name = g_strdup(mp_sql_text(row, 1)),
                                     .live = {sqlite3_column_int64(row, 2), sqlite3_column_int64(row, 3)},
                                     .total = {sqlite3_column_int64(row, 4), sqlite3_column_int64(row, 5)},
                                     .peak_bytes = sqlite3_column_int64(row, 6),
                                     .peak_ns = sqlite3_column_int64(row, 7)};
        g_array_append_val(pools, pool);
    }
    if (!mp_scope_fits_sites(scope) || mp_scope_splits_pools(scope))
        narrow_to_scope(pools, scope, error);
    g_array_sort(pools, highest_peak_first);
    return *error ? NULL : g_steal_pointer(&pools);
}
