/* Totals for each pool and stack: from the summary tier when the scope allows, else from single events. */
#ifndef MP_ANALYSIS_TOTALS_H
#define MP_ANALYSIS_TOTALS_H

#include "query/analysis/peak.h"

/* A window chooses blocks by the time of their allocation, except where noted. */
enum mp_measure {
    MP_MEASURE_BYTES,    /* bytes allocated */
    MP_MEASURE_COUNT,    /* allocations */
    MP_MEASURE_LIVE,     /* bytes never freed */
    MP_MEASURE_LOST,     /* bytes lost, directly or indirectly */
    MP_MEASURE_LEAKED,   /* bytes never freed and not known to be reachable: lost, or of unknown kind */
    MP_MEASURE_PEAK,     /* bytes live at the moment that mp_peak_find gives */
    MP_MEASURE_FREED,    /* bytes freed in the window, whenever they were allocated */
    MP_MEASURE_RETAINED, /* bytes allocated in the window and not freed in it */
    MP_MEASURE_CPU,      /* CPU samples */
};

/* bytes (or total), count, live, lost, leaked, peak, freed, retained or cpu. */
bool mp_measure_parse(const char *name, enum mp_measure *measure, GError **error);
const char *mp_measure_name(enum mp_measure measure);
bool mp_measure_is_bytes(enum mp_measure measure);

/* What to call a column of its values: bytes, count or samples. */
const char *mp_measure_column(enum mp_measure measure);

struct mp_stack_total {
    int64_t pool_id; /* 0 for CPU samples */
    int64_t stack_id;
    int64_t value; /* the measure: one of the next two */
    int64_t bytes;
    int64_t count; /* blocks or samples; -1 at a peak taken from the summary tier, which does not know */
};

/* A GArray of struct mp_stack_total, largest value first. In a sampled capture these are estimates. */
GArray *mp_stack_totals(const mp_scope *scope, enum mp_measure measure, GError **error);

/* The same for MP_MEASURE_PEAK, at a peak already found for this scope. */
GArray *mp_peak_totals(const mp_scope *scope, const struct mp_peak *peak, GError **error);

/* The same, but it may stop after the first `count`, which is faster. Only MP_MEASURE_PEAK reads `peak`. */
GArray *mp_leading_totals(const mp_scope *scope, enum mp_measure measure, const struct mp_peak *peak,
                          guint count, GError **error);

/* The same for the view `realloc_chains`: reallocs that grew a block, ranked by the sum of the old sizes. */
GArray *mp_realloc_totals(const mp_scope *scope, GError **error);

int64_t mp_totals_sum(const GArray *totals);

/* Sums `totals`, which may be NULL, for mp_pool_amount to look up. */
GHashTable *mp_totals_by_pool(const GArray *totals);
struct mp_amount mp_pool_amount(GHashTable *sums, int64_t pool_id);

#endif
