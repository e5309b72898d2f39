#include "query/analysis/stack_matcher.h"

enum answer { UNSEEN, FAILS, PASSES };

struct mp_stack_matcher {
    mp_stack_frame_test *test;
    void *data;
    GArray *frames, *stacks; /* answers, by number */
};

mp_stack_matcher *mp_stack_matcher_new(mp_stack_frame_test *test, void *data)
{
    mp_stack_matcher *matcher = g_new(mp_stack_matcher, 1);
    *matcher = (mp_stack_matcher){test, data, g_array_new(FALSE, TRUE, 1), g_array_new(FALSE, TRUE, 1)};
    return matcher;
}

void mp_stack_matcher_free(mp_stack_matcher *matcher)
{
    g_array_unref(matcher->frames);
    g_array_unref(matcher->stacks);
    g_free(matcher);
}

static bool frame_passes(mp_stack_matcher *matcher, const struct mp_stack_frame *frame)
{
    uint8_t *answer = &MP_SLOT(matcher->frames, uint8_t, frame->number);
    if (*answer == UNSEEN)
        *answer = frame->location_id && matcher->test(frame, matcher->data) ? PASSES : FAILS;
    return *answer == PASSES;
}

static bool stack_passes(mp_stack_matcher *matcher, const struct mp_stack *stack)
{
    if (MP_SLOT(matcher->stacks, uint8_t, stack->number) == UNSEEN) {
        bool callers_pass = stack->callers && stack_passes(matcher, stack->callers);
        bool passes = frame_passes(matcher, stack->frame) || callers_pass;
        g_array_index(matcher->stacks, uint8_t, stack->number) = passes ? PASSES : FAILS;
    }
    return g_array_index(matcher->stacks, uint8_t, stack->number) == PASSES;
}

enum mp_stack_match mp_stack_matcher_judge(mp_stack_matcher *matcher, const struct mp_stack *stack)
{
    if (stack_passes(matcher, stack))
        return MP_STACK_MATCHES;
    return stack->is_cut ? MP_STACK_UNDECIDED : MP_STACK_DIFFERS;
}
