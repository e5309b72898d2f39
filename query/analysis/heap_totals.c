#include "query/analysis/heap_totals.h"

mp_heap_totals *mp_heap_totals_find(const mp_scope *scope, GError **error)
{
    g_autoptr(mp_peaks) peaks =
        mp_peaks_find(scope, MP_PEAK_OF_WHOLE | MP_PEAKS_OF_POOLS | MP_PEAKS_OF_INTERVALS, error);
    g_autoptr(GArray) sites = NULL;
    GArray *pools = mp_pool_totals(scope, peaks, &sites, error);
    if (!pools)
        return NULL;
    mp_heap_totals *totals = g_new(mp_heap_totals, 1);
    *totals = (mp_heap_totals){.includes_tracked = scope->pool_ids != NULL,
                               .peak = peaks->whole,
                               .intervals = g_array_ref(peaks->intervals),
                               .pools = pools,
                               .sites = g_steal_pointer(&sites)};
    for (guint i = 0; i < pools->len; i++) {
        const struct mp_pool_total *pool = &g_array_index(pools, struct mp_pool_total, i);
        mp_block_totals_add(&totals->heap, &pool->blocks);
        mp_block_totals_add(&totals->tracked, &pool->tracked);
    }
    if (!totals->includes_tracked)
        mp_block_totals_subtract(&totals->heap, &totals->tracked);
    return totals;
}

void mp_heap_totals_free(mp_heap_totals *totals)
{
    g_array_unref(totals->intervals);
    g_array_unref(totals->pools);
    g_clear_pointer(&totals->sites, g_array_unref);
    g_free(totals);
}
