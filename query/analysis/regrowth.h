/* Blocks that grow step by step, by realloc or by allocate, copy and free: where a reserve would help. */
#ifndef MP_ANALYSIS_REGROWTH_H
#define MP_ANALYSIS_REGROWTH_H

#include "query/analysis/growers.h"
#include "query/analysis/scope.h"

/*
 * A *container* is a chain of such steps. It counts at each site where it grew, with the size that it
 * reached. A line such as `table[key].push_back(item)` has one of these for each kind and element type.
 */
struct mp_regrowth_site {
    int64_t pool_id, stack_id;
    enum mp_container kind;
    struct mp_amount steps;   /* with the sum of the old sizes */
    int64_t copy_count;       /* the steps that were no realloc */
    int64_t container_count;  /* 0, like the next three, if the single events are gone */
    int64_t reserve_bytes;    /* enough for nine in ten of the containers */
    int64_t reserve_elements; /* the same in elements or buckets; 0 if their size is not known */
    int64_t largest_bytes;
    GArray *by_callers; /* struct mp_stack_total of the steps */
};

/*
 * A GArray of those, most bytes first; NULL after an error. A step counts if the scope chooses its new block.
 * What is growth, and how far a container grew, does not depend on the scope. Not for sampled captures.
 */
GArray *mp_regrowth_sites(const mp_scope *scope, GError **error);

#endif
