/* Sums and differences of totals, which come as a GArray of struct mp_stack_total. */
#ifndef MP_ANALYSIS_TOTAL_LIST_H
#define MP_ANALYSIS_TOTAL_LIST_H

#include <glib.h>
#include <stdbool.h>

#include "query/analysis/numbers.h"

struct mp_stack_total {
    int64_t pool_id; /* 0 for CPU samples */
    int64_t stack_id;
    int64_t value; /* the measure: one of the next two */
    int64_t bytes;
    int64_t count;      /* blocks or samples; -1 at a peak taken from the summary tier, which does not know */
    int64_t callers_id; /* 0 in a site's total, and where only the site's frames are known */
    bool tracked;
};

/* For a hash table of sites, whose keys are any structs that begin with pool_id and stack_id. */
guint mp_site_hash(const void *key);
gboolean mp_site_equal(const void *left, const void *right);

/* Largest value first. */
void mp_totals_sort(GArray *totals);

/* Adds up totals by callers into sorted totals by site. NULL gives NULL. */
GArray *mp_totals_by_site(const GArray *totals);

/*
 * What each whole stack has more in `now` than in `earlier`, which are both by callers. Those that have
 * gained nothing are left out.
 */
GArray *mp_caller_gains(const GArray *now, const GArray *earlier);

/* The same by site, largest first. */
GArray *mp_site_gains(const GArray *now, const GArray *earlier);

/* The sum of the values, and the part of it that tracked blocks make up. */
int64_t mp_totals_sum(const GArray *totals);
int64_t mp_totals_tracked(const GArray *totals);

/* Those of `totals`, which may be NULL, that are of tracked blocks, or else the others. */
GArray *mp_totals_if_tracked(const GArray *totals, bool tracked);

/* Sums `totals`, which may be NULL, for mp_pool_amount to look up. */
GHashTable *mp_totals_by_pool(const GArray *totals);
struct mp_amount mp_pool_amount(GHashTable *sums, int64_t pool_id);

#endif
