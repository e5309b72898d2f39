/* Blocks that grow step by step, by realloc or by allocate, copy and free: where a reserve would help. */
#ifndef MP_ANALYSIS_REGROWTH_H
#define MP_ANALYSIS_REGROWTH_H

#include "query/analysis/scope.h"

/* A *container* is a chain of such steps. It counts at each site where it grew, with the size that it
 * reached. */
struct mp_regrowth_site {
    int64_t pool_id, stack_id;
    struct mp_amount steps;   /* with the sum of the old sizes */
    int64_t copy_count;       /* the steps that were no realloc */
    int64_t container_count;  /* 0, like the rest, if the single events are gone */
    int64_t reserve_bytes;    /* enough for nine in ten of the containers */
    int64_t reserve_elements; /* the same in elements or buckets; 0 if their size is not known */
    int64_t largest_bytes;
};

typedef struct mp_regrowth {
    GArray *sites;      /* struct mp_regrowth_site, most bytes first */
    GArray *by_callers; /* struct mp_stack_total of the steps */
} mp_regrowth;

/*
 * A step counts if the scope chooses its new block. What is growth, and how far a container grew, does not
 * depend on the scope. Not for sampled captures. NULL after an error.
 */
mp_regrowth *mp_regrowth_find(const mp_scope *scope, GError **error);
void mp_regrowth_free(mp_regrowth *regrowth);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(mp_regrowth, mp_regrowth_free)

#endif
