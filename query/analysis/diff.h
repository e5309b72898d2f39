/* What changed between two captures, by pool and calling functions. */
#ifndef MP_ANALYSIS_DIFF_H
#define MP_ANALYSIS_DIFF_H

#include "query/analysis/site_table.h"
#include "query/analysis/stack_keys.h"

struct mp_diff_request {
    sqlite3 *dbs[MP_SIDES];
    const mp_site_table *tables[MP_SIDES]; /* both by site, or both by callers */
    const enum mp_measure *measures;       /* what each slot of both tables holds */
    int64_t depth;                         /* as for mp_stack_keys_new */
};

/* The whole stacks of one site that grew, or those that shrank. */
struct mp_change {
    int64_t values[MP_SIDES][MP_SITE_SLOTS];
    /* A site that changed, of those merged here; from the new capture if that has all the stacks. */
    enum mp_side side;
    int64_t pool_id, stack_id;
    GArray *callers; /* struct mp_stack_total, for mp_site_callers_new: how much each stack changed */
};

/* A GArray of struct mp_change: the largest first, by the first slot, then the next. */
GArray *mp_diff(const struct mp_diff_request *request, GError **error);

static inline int64_t mp_change_delta(const struct mp_change *change, unsigned slot)
{
    return (int64_t)((uint64_t)change->values[MP_NEW][slot] - (uint64_t)change->values[MP_OLD][slot]);
}

#endif
