/* When the most memory was held. */
#ifndef MP_ANALYSIS_PEAK_H
#define MP_ANALYSIS_PEAK_H

#include "query/analysis/scope.h"

struct mp_peak {
    int64_t time_ns;
    int64_t bytes;
    int64_t allocation_id; /* the allocation that set it; 0 if there is none */
    int64_t summary_id;    /* peak_moments.pool_id, or -1 if the peak was found from single events */
};

/*
 * The first moment in the window at which the chosen blocks added up to the most, whenever they were
 * allocated. Tracked blocks count only if pools are chosen.
 */
bool mp_peak_find(const mp_scope *scope, struct mp_peak *peak, GError **error);

/* The same for each pool that held anything: a table from GSIZE_TO_POINTER(pool id) to struct mp_peak. */
GHashTable *mp_pool_peaks(const mp_scope *scope, GError **error);

#endif
