#include "query/analysis/folding.h"

#include <string.h>

enum { SHORTEST_SHARED_PREFIX = 3 };

struct mp_folding mp_folding_begin(const struct mp_stack *stack)
{
    struct mp_folding folding = {.rest = stack};
    for (; stack && !folding.under_source_lines; stack = stack->callers) {
        const struct mp_stack_frame *frame = stack->frame;
        if (frame->in_library || frame->is_start_up || !frame->module_id)
            continue;
        folding.program_path = frame->module_path;
        folding.under_source_lines = *frame->file;
        folding.under_users_program |= *frame->file || !frame->is_installed;
    }
    return folding;
}

static size_t count_letters(const char *text)
{
    size_t count = 0;
    while (g_ascii_isalpha(text[count]))
        count++;
    return count;
}

/* As libclang-cpp.so and libLLVM-14.so are after /usr/lib/llvm-14/bin/clang, or libtcl8.6.so after tclsh. */
static bool is_named_after(const char *library_path, const char *program_path)
{
    const char *slash = strrchr(library_path, '/'), *library = slash ? slash + 1 : library_path;
    library += g_str_has_prefix(library, "lib") ? strlen("lib") : 0;
    size_t library_length = count_letters(library);
    for (const char *part = program_path; (part = strchr(part, '/'));) {
        size_t length = count_letters(++part), shared = MIN(length, library_length);
        bool may_be_prefix = !strchr(part, '/') && shared >= SHORTEST_SHARED_PREFIX;
        if ((length == library_length || may_be_prefix) && g_ascii_strncasecmp(part, library, shared) == 0)
            return true;
    }
    return false;
}

static bool folds(const struct mp_folding *folding, const struct mp_stack_frame *frame)
{
    if (frame->is_standard || !frame->in_library)
        return frame->is_standard;
    if (!frame->named)
        return true;
    if (!frame->is_installed)
        return folding->under_source_lines && !*frame->file;
    return folding->under_users_program ||
           (folding->program_path && !is_named_after(frame->module_path, folding->program_path));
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

const struct mp_stack_frame *mp_telling_frame(const GPtrArray *frames)
{
    for (guint i = 0; i < frames->len; i++)
        if (!mp_frame_may_fold(frames->pdata[i]))
            return frames->pdata[i];
    return frames->len > 0 ? frames->pdata[0] : NULL;
}
