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
 * The first moment in the window at which the chosen pools and processes held the most. Without a chosen pool
 * that is the heap, to which tracked blocks add nothing. Threads, zones and functions do not move the moment.
 */
bool mp_peak_find(const mp_scope *scope, struct mp_peak *peak, GError **error);

#endif
