/* What the allocator adds to each site's blocks by rounding their sizes up to its classes. */
#ifndef MP_ANALYSIS_ROUNDING_H
#define MP_ANALYSIS_ROUNDING_H

#include "query/analysis/scope.h"

/* Which blocks count: as for the measures peak, live and bytes. */
enum mp_rounded { MP_ROUNDED_AT_PEAK, MP_ROUNDED_LIVE, MP_ROUNDED_ALLOCATED, MP_ROUNDED_SETS };

/* In a sampled capture these are estimates. */
struct mp_rounding_sum {
    struct mp_amount known, unknown; /* as asked for, by whether their class is known */
    int64_t rounding_bytes;          /* of the known ones */
};

struct mp_rounding_site {
    int64_t pool_id, stack_id;
    struct mp_rounding_sum sums[MP_ROUNDED_SETS];
    /* Among the blocks that it is ranked by, the size that costs most; MP_UNKNOWN_SIZE if none is known. */
    int64_t size, usable_size;
};

typedef struct mp_rounding {
    enum mp_rounded ranked;
    bool is_dropped[MP_ROUNDED_SETS]; /* the single events that it needs are gone, so its sums are 0 */
    struct mp_rounding_sum sums[MP_ROUNDED_SETS];
    GArray *sites;      /* struct mp_rounding_site, the costliest first */
    GArray *by_callers; /* struct mp_stack_total of the rounding that they are ranked by */
} mp_rounding;

/* Ranks by the live blocks if `ranked` is dropped. NULL after an error. */
mp_rounding *mp_rounding_find(const mp_scope *scope, enum mp_rounded ranked, GError **error);
void mp_rounding_free(mp_rounding *rounding);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(mp_rounding, mp_rounding_free)

/* The chosen processes' allocators, as a list, or NULL: all, or those whose classes are unknown. */
char *mp_rounding_allocators(const mp_scope *scope, bool only_unknown, GError **error);

#endif
