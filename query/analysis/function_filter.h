/* The filter --function, for C and for SQL. Analyses reach it through their scope. */
#ifndef MP_ANALYSIS_FUNCTION_FILTER_H
#define MP_ANALYSIS_FUNCTION_FILTER_H

#include "query/analysis/stack_matcher.h"

typedef struct mp_function_filter mp_function_filter;

/*
 * A name may be whole, shortened as tables print it, or plain and without its outer namespaces. If they are
 * literal, they are whole and have no wildcards, and a stack's wrappers do not count.
 */
mp_function_filter *mp_function_filter_new(sqlite3 *db, mp_stacks *stacks, const char *const *names,
                                           bool is_literal);

/* NULL is allowed. */
void mp_function_filter_free(mp_function_filter *filter);

enum mp_stack_match mp_function_filter_judge(mp_function_filter *filter, int64_t callers_id, int64_t stack_id,
                                             GError **error);

/* Appends " AND " and the condition that a row's callers_id and stack_id are judged as `wanted`. */
void mp_function_filter_where(const mp_function_filter *filter, GString *sql, enum mp_stack_match wanted);

/* Whether the name with that index has matched a frame so far. */
bool mp_function_filter_has_matched(const mp_function_filter *filter, guint index);

#endif
