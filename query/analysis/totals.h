/* Totals by site or by whole stack: from the summary tier when the scope allows, else from single events. */
#ifndef MP_ANALYSIS_TOTALS_H
#define MP_ANALYSIS_TOTALS_H

#include "query/analysis/peak.h"
#include "query/text/units.h"

/* A window chooses blocks by the time of their allocation, except where noted. */
enum mp_measure {
    MP_MEASURE_BYTES,    /* bytes allocated */
    MP_MEASURE_COUNT,    /* allocations */
    MP_MEASURE_LIVE,     /* unfreed bytes of the processes that have is_live */
    MP_MEASURE_UNFREED,  /* bytes never freed, by any process */
    MP_MEASURE_LOST,     /* bytes lost, directly or indirectly */
    MP_MEASURE_LEAKED,   /* unfreed bytes that are lost or of unknown kind */
    MP_MEASURE_PEAK,     /* bytes held at the moment that mp_peak_find gives */
    MP_MEASURE_FREED,    /* bytes freed in the window, whenever they were allocated */
    MP_MEASURE_RETAINED, /* bytes allocated in the window and not freed in it */
    MP_MEASURE_CPU,      /* CPU samples */
};

#define MP_MEASURE_NAMES "bytes, count, live, unfreed, lost, leaked, peak, freed, retained or cpu"

/* One of MP_MEASURE_NAMES, or total for bytes. */
bool mp_measure_parse(const char *name, enum mp_measure *measure, GError **error);
const char *mp_measure_name(enum mp_measure measure);
bool mp_measure_is_bytes(enum mp_measure measure);

/* What follows a figure in a sentence: "never freed", "CPU samples". */
const char *mp_measure_meaning(enum mp_measure measure);

/* What to call a column of its values: bytes, count or samples. */
const char *mp_measure_column(enum mp_measure measure);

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

/*
 * The functions below give a GArray of struct mp_stack_total, or NULL after an error. In a sampled capture
 * these are estimates. Those by site are sorted, largest value first. Those by callers are not, and may have
 * several entries for one whole stack.
 */
GArray *mp_site_totals(const mp_scope *scope, enum mp_measure measure, GError **error);
GArray *mp_caller_totals(const mp_scope *scope, enum mp_measure measure, GError **error);

/* MP_MEASURE_PEAK, at a peak already found for this scope. */
GArray *mp_peak_totals(const mp_scope *scope, const struct mp_peak *peak, GError **error);
GArray *mp_peak_caller_totals(const mp_scope *scope, const struct mp_peak *peak, GError **error);

/* By site, but it may stop after the first `count`, which is faster. Only MP_MEASURE_PEAK reads `peak`. */
GArray *mp_leading_totals(const mp_scope *scope, enum mp_measure measure, const struct mp_peak *peak,
                          guint count, GError **error);

/* By site, as the view `realloc_chains`: reallocs that grew a block, ranked by the sum of the old sizes. */
GArray *mp_realloc_totals(const mp_scope *scope, GError **error);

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

/* The one figure for some totals, and beside it that of tracked blocks. */
struct mp_headline {
    int64_t value, tracked;
    bool includes_tracked; /* only for chosen pools, and for leaks; a figure for the heap leaves them out */
};

struct mp_headline mp_totals_headline(const mp_scope *scope, enum mp_measure measure, const GArray *totals);

/* A value of the measure as people read it. */
struct mp_quantity mp_measure_quantity(enum mp_measure measure, int64_t value);

/* Sums `totals`, which may be NULL, for mp_pool_amount to look up. */
GHashTable *mp_totals_by_pool(const GArray *totals);
struct mp_amount mp_pool_amount(GHashTable *sums, int64_t pool_id);

#endif
