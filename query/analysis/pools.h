#ifndef MP_ANALYSIS_POOLS_H
#define MP_ANALYSIS_POOLS_H

#include "query/analysis/scope.h"

struct mp_pool_total {
    int64_t id;
    char *name;
    struct mp_amount live, total;
    int64_t peak_bytes, peak_ns;
};

/* The view `pools` for the chosen blocks: a GArray of struct mp_pool_total, highest peak first. */
GArray *mp_pool_totals(const mp_scope *scope, GError **error);

#endif
