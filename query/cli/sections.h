/* Parts of an answer that several commands print. Each keeps to the invocation's format, limit and style. */
#ifndef MP_CLI_SECTIONS_H
#define MP_CLI_SECTIONS_H

#include "query/analysis/totals.h"
#include "query/cli/leak_section.h"

/* The same invocation, for a few rows of one line each. */
struct mp_invocation mp_briefly(const struct mp_invocation *call, int64_t limit);

/* A blank line and a heading. */
void mp_say_heading(const char *heading);

/* `totals` is from mp_site_totals, and shares are of `sum`. */
void mp_print_totals(const struct mp_invocation *call, const GArray *totals, enum mp_measure measure,
                     int64_t sum, GError **error);

/* The sites of a peak, each with its callers. `by_callers` is from mp_peak_caller_totals. */
void mp_print_peak_sites(const struct mp_invocation *call, const struct mp_peak *peak,
                         const GArray *by_callers, GError **error);

#endif
