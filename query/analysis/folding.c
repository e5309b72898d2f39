#include "query/analysis/folding.h"

struct mp_folding mp_folding_begin(const struct mp_stack *stack)
{
    struct mp_folding folding = {.rest = stack};
    for (; stack && !folding.under_source_lines; stack = stack->callers) {
        const struct mp_stack_frame *frame = stack->frame;
        if (frame->in_library || frame->is_start_up || !frame->module_id)
            continue;
        folding.under_source_lines = *frame->file;
        folding.under_users_program |= *frame->file || !frame->is_installed;
    }
    return folding;
}

static bool folds(const struct mp_folding *folding, const struct mp_stack_frame *frame)
{
    if (frame->is_standard || !frame->in_library)
        return frame->is_standard;
    return !frame->named || (frame->is_installed ? folding->under_users_program
                                                 : folding->under_source_lines && !*frame->file);
}

bool mp_frame_may_fold(const struct mp_stack_frame *frame)
{
    return folds(&(struct mp_folding){.under_users_program = true, .under_source_lines = true}, frame);
}

bool mp_folding_next(struct mp_folding *folding, struct mp_stack_step *step)
{
    if (!folding->rest)
        return false;
    *step = (struct mp_stack_step){.first = folding->rest, .is_own = !folds(folding, folding->rest->frame)};
    do {
        step->outermost = folding->rest->frame;
        step->count++;
        folding->rest = mp_stack_next(folding->rest);
    } while (!step->is_own && folding->rest && folds(folding, folding->rest->frame));
    /* Rust's runtime lies between the user's main and C's. */
    if (g_str_has_suffix(step->outermost->function, "::main") && folding->rest &&
        folding->rest->frame->is_standard)
        folding->rest = NULL;
    return true;
}
