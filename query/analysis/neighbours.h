#ifndef MP_ANALYSIS_NEIGHBOURS_H
#define MP_ANALYSIS_NEIGHBOURS_H

#include "query/analysis/call_tree.h"

/*
 * The direct callers or callees of a function, as mp_function_totals gives functions but without `self`.
 * A stack counts once for each of them, however often recursion repeats the call.
 */
GArray *mp_function_neighbours(mp_stacks *stacks, const GArray *totals, const char *function,
                               enum mp_tree_direction direction, GError **error);

#endif
