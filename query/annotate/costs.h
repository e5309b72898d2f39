/* What a function costs, by file, line and address. Under recursion a stack counts once in each. */
#ifndef MP_ANNOTATE_COSTS_H
#define MP_ANNOTATE_COSTS_H

#include "query/annotate/subject.h"

enum mp_cost_part {
    MP_ALLOC_BYTES,
    MP_ALLOC_COUNT,
    MP_LIVE_BYTES,
    MP_LEAKED_BYTES,
    MP_SAMPLES,
    MP_CYCLES,
    MP_INSTRUCTIONS,
    MP_BRANCHES,
    MP_BRANCH_MISSES,
    MP_CACHE_REFERENCES,
    MP_CACHE_MISSES,
    MP_WEIGHT,
    MP_AMOUNTS
};

struct mp_cost {
    uint64_t own[MP_AMOUNTS], total[MP_AMOUNTS];
    int64_t own_stack_id, total_stack_id; /* the last ones added */
};

struct mp_file_cost {
    struct mp_cost cost;
    GHashTable *lines; /* struct mp_cost by number */
};

typedef struct mp_costs {
    struct mp_cost function;
    GHashTable *files;     /* struct mp_file_cost by path */
    GHashTable *addresses; /* struct mp_cost by a byte of the instruction */
    int64_t cpu_samples;   /* of the whole capture in the time range; negative if it has none at all */
    bool leaks_known, has_weights;
    char *cut_notice; /* about the cut stacks that the function may be in; NULL if there are none */
} mp_costs;

mp_costs *mp_costs_read(const mp_subject *subject, const struct mp_annotate_request *request, GError **error);
void mp_costs_free(mp_costs *costs);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(mp_costs, mp_costs_free)

/* False if nothing was spent from `start` to `end`. */
bool mp_costs_of_code(const mp_costs *costs, uint64_t start, uint64_t end, struct mp_cost *cost);

/* COST in annotate.h; NULL for NULL. */
json_t *mp_cost_json(const mp_costs *costs, const struct mp_cost *cost);

#endif
