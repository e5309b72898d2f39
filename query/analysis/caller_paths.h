/* Through which callers a site's bytes came: the few largest distinct paths. */
#ifndef MP_ANALYSIS_CALLER_PATHS_H
#define MP_ANALYSIS_CALLER_PATHS_H

#include "query/analysis/folding.h"
#include "query/analysis/totals.h"

/* Totals by callers, arranged for looking up a site. */
typedef struct mp_site_callers mp_site_callers;

/*
 * `totals` is as from mp_caller_totals, or NULL; it is copied. Only pool_id, stack_id, callers_id and value
 * count.
 */
mp_site_callers *mp_site_callers_new(const GArray *totals);
void mp_site_callers_free(mp_site_callers *callers);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(mp_site_callers, mp_site_callers_free)

struct mp_path_step {
    struct mp_stack_step step;
    bool is_fork; /* other paths differ here */
};

/* What some whole stacks have in common beyond their site, by function. Lines are those of the largest. */
struct mp_caller_path {
    int64_t value;
    GArray *steps; /* struct mp_path_step */
    bool goes_on;  /* its stacks differ after these steps */
};

typedef struct mp_caller_paths {
    /*
     * The site's own frames, folded. A last run of library frames is left to the paths if it goes on there.
     */
    GArray *site_steps; /* struct mp_stack_step */
    const struct mp_stack *rest_of_site;
    guint frames_left_to_paths;
    GArray *paths;      /* struct mp_caller_path, largest first; at least one */
    guint common_count; /* of the first steps, which all paths have */
    int64_t value, other_value;
    guint other_count; /* of the smaller paths, which have other_value */
} mp_caller_paths;

/* Where `callers` is NULL or lacks the site, there is one path without steps. */
mp_caller_paths *mp_caller_paths_find(mp_stacks *stacks, const mp_site_callers *callers, int64_t pool_id,
                                      int64_t stack_id, GError **error);
void mp_caller_paths_free(mp_caller_paths *paths);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(mp_caller_paths, mp_caller_paths_free)

#endif
