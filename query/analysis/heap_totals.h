/*
 * The main figures of the chosen blocks, for every command and page that shows them. Tracked blocks usually
 * lie inside heap blocks, so the heap's figures leave them out, and they stand beside those.
 */
#ifndef MP_ANALYSIS_HEAP_TOTALS_H
#define MP_ANALYSIS_HEAP_TOTALS_H

#include "query/analysis/pools.h"

typedef struct mp_heap_totals {
    struct mp_block_totals heap, tracked;
    bool includes_tracked; /* pools are chosen, so `heap` and `peak` count all their blocks */
    struct mp_peak peak;
    GArray *intervals;     /* struct mp_interval_peak */
    GArray *pools, *sites; /* as from mp_pool_totals; `sites` may be NULL */
} mp_heap_totals;

/* NULL after an error. */
mp_heap_totals *mp_heap_totals_find(const mp_scope *scope, GError **error);
void mp_heap_totals_free(mp_heap_totals *totals);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(mp_heap_totals, mp_heap_totals_free)

#endif
