/* Growth in any scope: feeds the collector's sampler from single events and the history of mappings. */
#ifndef MP_ANALYSIS_GROWTH_REPLAY_H
#define MP_ANALYSIS_GROWTH_REPLAY_H

#include "core/growth/trend.h"
#include "query/analysis/scope.h"

struct mp_growing_site {
    struct mp_trend trend;
    const char *kind; /* heap, tracked, or a kind of mapping; this and the trend's name last for ever */
    int64_t pool_id;  /* 0 for mappings */
    int64_t stack_id;
    struct mp_amount live; /* at the end; mappings have no count */
};

/* Appends struct mp_growing_site, in no order. */
void mp_growth_replay(const mp_scope *scope, GArray *sites, GError **error);

#endif
