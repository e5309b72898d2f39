/*
 * Whether a valgrind suppression matches a stack. Valgrind sees a stack a little differently: it has an
 * allocator of its own, picks other names among the C library's aliases, and may know of more or fewer
 * inlined calls. What it would have matched, matches here.
 */
#ifndef MP_ANALYSIS_VALGRIND_MATCHER_H
#define MP_ANALYSIS_VALGRIND_MATCHER_H

#include "query/analysis/stack_matcher.h"

typedef struct mp_valgrind_matcher mp_valgrind_matcher;

/*
 * `patterns` is an array of struct mp_frame_pattern, which must outlast it. For the stacks of one mp_stacks.
 */
mp_valgrind_matcher *mp_valgrind_matcher_new(const GArray *patterns);
void mp_valgrind_matcher_free(mp_valgrind_matcher *matcher);

/* `entry_point` is a symbol, or "" if it is not known. */
enum mp_stack_match mp_valgrind_matcher_judge(mp_valgrind_matcher *matcher, const char *entry_point,
                                              const struct mp_stack *stack);

#endif
