/*
 * How much stacks whose callers were not recorded could change an answer. They come from --no-callers, from
 * format 2, and from stacks that are deeper than the limit.
 */
#ifndef MP_ANALYSIS_CUT_STACKS_H
#define MP_ANALYSIS_CUT_STACKS_H

#include "query/analysis/totals.h"

/* False under --no-callers and in format 2. */
bool mp_capture_has_callers(sqlite3 *db, GError **error);

/* "1.50 MiB allocated (12.5%) is in stacks whose callers were not recorded (why)". NULL if `cut` is 0. */
char *mp_describe_cut(sqlite3 *db, enum mp_measure measure, int64_t cut, int64_t whole, GError **error);

/* The same for the cut stacks among these mp_caller_totals. */
char *mp_describe_cut_totals(const mp_scope *scope, enum mp_measure measure, const GArray *totals,
                             GError **error);

/* A copy, not to be freed, that chooses the cut stacks in which the scope's --function matches no frame. */
mp_scope mp_scope_of_undecided(const mp_scope *scope);

/* A sentence on how much of the measure lies in those. NULL if none does, or without --function. */
char *mp_describe_undecided(const mp_scope *scope, enum mp_measure measure, GError **error);

/*
 * Under --no-callers, a sentence on the bytes in cut stacks that no pool rule matched. NULL if there are
 * none.
 */
char *mp_describe_unruled(sqlite3 *db, GError **error);

#endif
