/*
 * Whether any frame of a whole stack passes a test. Each frame, and each shared outer part, is judged once.
 */
#ifndef MP_ANALYSIS_STACK_MATCHER_H
#define MP_ANALYSIS_STACK_MATCHER_H

#include "query/analysis/stacks.h"

enum mp_stack_match {
    MP_STACK_MATCHES,
    MP_STACK_DIFFERS,
    MP_STACK_UNDECIDED, /* no frame passes, but the stack is cut */
};

/* It is called for every frame, also after one has passed, but never for a stand-in. */
typedef bool mp_stack_frame_test(const struct mp_stack_frame *frame, void *data);

typedef struct mp_stack_matcher mp_stack_matcher;

/* For the stacks of one mp_stacks. */
mp_stack_matcher *mp_stack_matcher_new(mp_stack_frame_test *test, void *data);
void mp_stack_matcher_free(mp_stack_matcher *matcher);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(mp_stack_matcher, mp_stack_matcher_free)

enum mp_stack_match mp_stack_matcher_judge(mp_stack_matcher *matcher, const struct mp_stack *stack);

#endif
