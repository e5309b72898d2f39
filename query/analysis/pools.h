/* The view `pools`, for the chosen blocks. */
#ifndef MP_ANALYSIS_POOLS_H
#define MP_ANALYSIS_POOLS_H

#include "query/analysis/peak.h"
#include "query/analysis/tracked.h"

/* As the measures of those names: a window chooses blocks by the time of their allocation. */
struct mp_block_totals {
    struct mp_amount allocated, live, unfreed;
};

void mp_block_totals_add(struct mp_block_totals *sum, const struct mp_block_totals *more);
void mp_block_totals_subtract(struct mp_block_totals *sum, const struct mp_block_totals *part);

struct mp_pool_total {
    int64_t id;
    char *name;
    struct mp_block_totals blocks;
    struct mp_block_totals tracked; /* the part of those that the program's own allocators made */
    enum mp_tracked_share tracked_share;
    struct mp_peak peak;
};

/*
 * A GArray of struct mp_pool_total, highest peak first, or NULL after an error. `peaks` has MP_PEAKS_OF_POOLS
 * for the same scope. If it has to count by site, it leaves the totals of MP_MEASURE_COUNT in *sites.
 */
GArray *mp_pool_totals(const mp_scope *scope, const mp_peaks *peaks, GArray **sites, GError **error);

/* The same with only the names, the peaks and the tracked shares, of the pools that held anything. */
GArray *mp_pools_by_peak(const mp_scope *scope, const mp_peaks *peaks, GError **error);

#endif
