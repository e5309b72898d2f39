/* Totals by site or by whole stack: from the summary tier when the scope allows, else from single events. */
#ifndef MP_ANALYSIS_TOTALS_H
#define MP_ANALYSIS_TOTALS_H

#include "query/analysis/measure.h"
#include "query/analysis/peak.h"
#include "query/analysis/total_list.h"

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

/* The one figure for some totals, and beside it that of tracked blocks. */
struct mp_headline {
    int64_t value, tracked;
    bool includes_tracked; /* only for chosen pools, and for leaks; a figure for the heap leaves them out */
};

struct mp_headline mp_totals_headline(const mp_scope *scope, enum mp_measure measure, const GArray *totals);

#endif
