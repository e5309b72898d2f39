/* Parts of an answer that several commands print. Each keeps to the invocation's format, limit and style. */
#ifndef MP_CLI_SECTIONS_H
#define MP_CLI_SECTIONS_H

#include "query/analysis/leaks.h"
#include "query/analysis/totals.h"
#include "query/cli/command.h"

/* The same invocation, for a few rows of one line each. */
struct mp_invocation mp_briefly(const struct mp_invocation *call, int64_t limit);

/* A blank line and a heading. */
void mp_say_heading(const char *heading);

/* `totals` is from mp_stack_totals, and shares are of `sum`. */
void mp_print_totals(const struct mp_invocation *call, const GArray *totals, enum mp_measure measure,
                     int64_t sum, GError **error);

/* The sites of a peak, each with its callers. `by_callers` is from mp_peak_caller_totals. */
void mp_print_peak_sites(const struct mp_invocation *call, const struct mp_peak *peak,
                         const GArray *by_callers, GError **error);

/* The leaks that are not suppressed, of the kinds whose bits (1 << kind) are set, largest first. */
void mp_print_leaks(const struct mp_invocation *call, const mp_leaks *leaks, unsigned kinds, GError **error);

enum { MP_LOST_KINDS = 1 << MP_LEAK_LOST | 1 << MP_LEAK_INDIRECT };

/* What is lost, or that nothing is, or that it cannot be known. */
void mp_say_lost(const mp_leaks *leaks);

/* How much is of unknown kind, and why. Nothing if there is none. */
void mp_say_unknown(const mp_scope *scope, const mp_leaks *leaks, GError **error);

/* The same on standard error, for answers that list only rows. */
void mp_notice_unscanned(const mp_scope *scope, GError **error);

/* "700 B in 7 blocks from 1 site". Free it with g_free. */
char *mp_describe_leak_sum(struct mp_leak_sum sum);

#endif
