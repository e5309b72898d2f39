/* Whether any of a set of suppressions matches the stack of a leak. */
#ifndef MP_ANALYSIS_SUPPRESSIONS_H
#define MP_ANALYSIS_SUPPRESSIONS_H

#include "core/store/leak_kind.h"
#include "query/analysis/stack_matcher.h"

typedef struct mp_suppressions mp_suppressions;

/* Takes over an array of struct mp_suppression. For the stacks of one mp_stacks. */
mp_suppressions *mp_suppressions_new(GArray *parsed);
void mp_suppressions_free(mp_suppressions *suppressions);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(mp_suppressions, mp_suppressions_free)

/* `entry_point` is a symbol, or "" if it is not known. */
enum mp_stack_match mp_suppressions_match(mp_suppressions *suppressions, const char *entry_point,
                                          const struct mp_stack *stack, enum mp_leak_kind kind);

/* How many have matched nothing yet. */
int64_t mp_suppressions_unused(const mp_suppressions *suppressions);

#endif
