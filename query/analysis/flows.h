/* What was allocated, freed and left live in a window of time. */
#ifndef MP_ANALYSIS_FLOWS_H
#define MP_ANALYSIS_FLOWS_H

#include "query/analysis/numbers.h"
#include "query/analysis/totals.h"

/* What is left live was allocated in the window and not freed in it. */
enum mp_flow_kind { MP_FLOW_ALLOCATED, MP_FLOW_RETAINED, MP_FLOW_FREED, MP_FLOW_KINDS };

struct mp_flow {
    int64_t pool_id;
    int64_t stack_id; /* 0 in a pool's sum */
    struct mp_amount amounts[MP_FLOW_KINDS];
};

/* Each array holds struct mp_flow, the most bytes allocated or freed first. */
typedef struct mp_flows {
    GArray *pools, *sites;
} mp_flows;

/* Frees are the costly part, since the freed blocks may be of any age. */
mp_flows *mp_flows_find(const mp_scope *scope, bool with_frees, GError **error);
void mp_flows_free(mp_flows *flows);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(mp_flows, mp_flows_free)

#endif
