#include "query/analysis/valgrind_matcher.h"

#include <string.h>

#include "core/symbols/names.h"
#include "query/analysis/suppression_file.h"

struct mp_valgrind_matcher {
    const struct mp_frame_pattern *patterns;
    guint count;
    GHashTable **answers; /* for each pattern, from a stack frame to whether it matches */
    bool *states;         /* for each number of patterns, whether that many match the stack frames so far */
};

mp_valgrind_matcher *mp_valgrind_matcher_new(const GArray *patterns)
{
    mp_valgrind_matcher matcher = {(const struct mp_frame_pattern *)patterns->data, patterns->len,
                                   g_new0(GHashTable *, patterns->len), g_new(bool, patterns->len + 1)};
    return g_memdup2(&matcher, sizeof matcher);
}

void mp_valgrind_matcher_free(mp_valgrind_matcher *matcher)
{
    for (guint i = 0; i < matcher->count; i++)
        g_clear_pointer(&matcher->answers[i], g_hash_table_unref);
    g_free(matcher->answers);
    g_free(matcher->states);
    g_free(matcher);
}

static const char *file_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static bool glob_matches(const char *glob, const char *name)
{
    g_autofree char *valid = g_utf8_make_valid(name, -1);
    return g_pattern_match_simple(glob, valid);
}

static bool is_in_glibc(const struct mp_stack_frame *frame)
{
    const char *name = file_name(frame->module_path);
    return g_str_has_prefix(name, "libc.so") || g_str_has_prefix(name, "ld-linux");
}

/* __GI___strdup is strdup, _IO_new_fopen is fopen, and clone3 stands for clone. */
static char *without_alias_marks(const char *name)
{
    static const char *const marks[] = {"GI_", "libc_", "IO_", "new_"};
    name += strspn(name, "_");
    for (size_t i = 0; i < G_N_ELEMENTS(marks); i++) {
        if (g_str_has_prefix(name, marks[i]))
            name += strlen(marks[i]);
        name += strspn(name, "_");
    }
    size_t length = strcspn(name, ".");
    while (length > 1 && g_ascii_isdigit(name[length - 1]))
        length--;
    return g_strndup(name, length);
}

/* Valgrind names an inlined call without its scope. */
static bool matches_inlined(const char *glob, const struct mp_stack_frame *frame)
{
    g_autofree char *plain = mp_name_plain(frame->function), *wanted = mp_name_plain(glob);
    const char *scope_end = g_strrstr(plain, "::");
    return strcmp(glob, "UnknownInlinedFun") == 0 || glob_matches(wanted, scope_end ? scope_end + 2 : plain);
}

static bool matches_function(const char *glob, const struct mp_stack_frame *frame)
{
    if (!frame->named)
        return glob_matches(glob, "???");
    if (glob_matches(glob, frame->symbol) || glob_matches(glob, frame->function))
        return true;
    if (strcmp(glob, "(below main)") == 0)
        return frame->is_start_up;
    if (frame->inlined && matches_inlined(glob, frame))
        return true;
    if (is_in_glibc(frame)) {
        g_autofree char *wanted = without_alias_marks(glob), *name = without_alias_marks(frame->symbol);
        return glob_matches(wanted, name);
    }
    /* Debug information has no symbol for a function with internal linkage, nor for a compiler's clone. */
    g_autofree char *demangled = mp_name_from_symbol(glob);
    return strcmp(demangled, frame->function) == 0;
}

static bool matches_frame(const struct mp_frame_pattern *pattern, const struct mp_stack_frame *frame)
{
    if (pattern->type == MP_PATTERN_FUNCTION)
        return matches_function(pattern->glob, frame);
    if (pattern->type == MP_PATTERN_OBJECT)
        return glob_matches(pattern->glob, frame->module_path);
    return (glob_matches(pattern->glob, file_name(frame->file)) ||
            glob_matches(pattern->glob, frame->file)) &&
           (!pattern->line || !frame->line || pattern->line == frame->line);
}

static bool remembers_match(mp_valgrind_matcher *matcher, guint index, const struct mp_stack_frame *frame)
{
    if (!matcher->answers[index])
        matcher->answers[index] = g_hash_table_new(NULL, NULL);
    void *answer;
    if (!g_hash_table_lookup_extended(matcher->answers[index], frame, NULL, &answer)) {
        answer = GINT_TO_POINTER(matches_frame(&matcher->patterns[index], frame));
        g_hash_table_insert(matcher->answers[index], (void *)frame, answer);
    }
    return answer != NULL;
}

/* `...` may match no stack frame at all. Returns whether any state is left. */
static bool pass_empty_patterns(const mp_valgrind_matcher *matcher)
{
    bool any = matcher->states[matcher->count];
    for (guint i = 0; i < matcher->count; i++) {
        matcher->states[i + 1] |= matcher->states[i] && matcher->patterns[i].type == MP_PATTERN_ANY_FRAMES;
        any |= matcher->states[i];
    }
    return any;
}

/* Takes in one stack frame, which valgrind need not have seen if it `is_optional`. */
static bool advance(mp_valgrind_matcher *matcher, const struct mp_stack_frame *frame, bool is_optional)
{
    bool *states = matcher->states;
    for (guint i = matcher->count; i-- > 0;) {
        if (states[i] && matcher->patterns[i].type != MP_PATTERN_ANY_FRAMES) {
            states[i + 1] |= remembers_match(matcher, i, frame);
            states[i] = is_optional;
        }
    }
    return pass_empty_patterns(matcher);
}

/*
 * Valgrind reads glibc's debug information, and memprof by default does not: it lacks the inlined calls
 * there.
 */
static void pass_unseen_calls(mp_valgrind_matcher *matcher, const struct mp_stack_frame *frame)
{
    bool is_open = false;
    for (guint i = 0; i < matcher->count; i++) {
        const struct mp_frame_pattern *pattern = &matcher->patterns[i];
        is_open = (is_open || matcher->states[i]) && pattern->type == MP_PATTERN_FUNCTION &&
                  !strchr(pattern->glob, '*');
        matcher->states[i] |= is_open && remembers_match(matcher, i, frame);
    }
}

#define ALLOCATOR_FRAME(name) \
    { \
        .function = (name), .symbol = (name), .file = "vg_replace_malloc.c", .named = true, \
        .module_path = "/usr/libexec/valgrind/vgpreload_memcheck-amd64-linux.so" \
    }

/* Valgrind builds some allocation functions on others, and may show either or both. */
static void advance_entry_point(mp_valgrind_matcher *matcher, const char *entry_point)
{
    static const struct mp_stack_frame plain = ALLOCATOR_FRAME("malloc"),
                                       resizing = ALLOCATOR_FRAME("realloc"),
                                       aligning = ALLOCATOR_FRAME("memalign");
    bool resizes = g_str_has_prefix(entry_point, "realloc");
    bool aligns = strstr(entry_point, "memalign") || g_str_has_suffix(entry_point, "valloc") ||
                  strcmp(entry_point, "aligned_alloc") == 0;
    if (resizes)
        advance(matcher, &plain, true);
    if (resizes || aligns)
        advance(matcher, resizes ? &resizing : &aligning, true);

    const struct mp_stack_frame frame = ALLOCATOR_FRAME(entry_point);
    for (guint i = matcher->count; i-- > 0;) {
        if (matcher->states[i] && matcher->patterns[i].type != MP_PATTERN_ANY_FRAMES) {
            /* An entry point that is not known matches only where the next pattern names its caller. */
            bool names_caller =
                i + 1 < matcher->count && matcher->patterns[i + 1].type != MP_PATTERN_ANY_FRAMES;
            matcher->states[i + 1] |=
                (!*entry_point && names_caller) || matches_frame(&matcher->patterns[i], &frame);
            matcher->states[i] = i > 0 && (resizes || aligns) && strcmp(entry_point, "posix_memalign") != 0;
        }
    }
    pass_empty_patterns(matcher);
}

enum mp_stack_match mp_valgrind_matcher_judge(mp_valgrind_matcher *matcher, const char *entry_point,
                                              const struct mp_stack *stack)
{
    memset(matcher->states, 0, (matcher->count + 1) * sizeof *matcher->states);
    matcher->states[0] = true;
    pass_empty_patterns(matcher);
    advance_entry_point(matcher, entry_point);
    bool is_cut = stack->is_cut, is_possible = true;
    const struct mp_stack *rest = stack;
    for (; rest && rest->frame->location_id && is_possible && !matcher->states[matcher->count];
         rest = rest->callers) {
        if (!*rest->frame->file && is_in_glibc(rest->frame))
            pass_unseen_calls(matcher, rest->frame);
        is_possible = advance(matcher, rest->frame, rest->frame->inlined);
    }
    if (matcher->states[matcher->count])
        return MP_STACK_MATCHES;
    /* Format 2 has no entry points, and no wrappers either. */
    return is_cut && (is_possible || !*entry_point) ? MP_STACK_UNDECIDED : MP_STACK_DIFFERS;
}
