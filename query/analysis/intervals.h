/* The summary's record of memory over time: the views `timeline` and `heap_timeline`. */
#ifndef MP_ANALYSIS_INTERVALS_H
#define MP_ANALYSIS_INTERVALS_H

#include "query/analysis/scope.h"

struct mp_pool_interval {
    int64_t pool_id;  /* 0 for the whole heap */
    const char *pool; /* "" for the whole heap; it lasts until the next row is read */
    int64_t end_ns;
    int64_t live_bytes, peak_bytes; /* at its end, and the most during it */
};

/* Those of the scope's pools that end in its window: by pool, then by time. */
mp_statement *mp_pool_intervals_begin(const mp_scope *scope, GError **error);
bool mp_pool_intervals_next(mp_statement *rows, struct mp_pool_interval *interval, GError **error);

#endif
