#include "query/analysis/suppressions.h"

#include "core/symbols/names.h"
#include "query/analysis/suppression_file.h"
#include "query/analysis/valgrind_matcher.h"

/* One of the first two is set. */
struct compiled_suppression {
    GPatternSpec *pattern;
    mp_valgrind_matcher *matcher;
    unsigned kinds;
    bool is_used;
};

struct mp_suppressions {
    GArray *parsed;
    struct compiled_suppression *compiled;
    mp_stack_matcher *stacks; /* NULL without any of LeakSanitizer's patterns, which it tries */
    GHashTable *names,
        *entry_points; /* from each to whether one of those matches; a name goes by its address */
};

static bool try_patterns(const mp_suppressions *suppressions, const char *name)
{
    g_autofree char *valid = g_utf8_make_valid(name, -1);
    bool matches = false;
    for (guint i = 0; *name && i < suppressions->parsed->len; i++) {
        struct compiled_suppression *suppression = &suppressions->compiled[i];
        if (suppression->pattern && g_pattern_spec_match_string(suppression->pattern, valid))
            matches = suppression->is_used = true;
    }
    return matches;
}

static bool match_name(const mp_suppressions *suppressions, const char *name)
{
    void *answer;
    if (!g_hash_table_lookup_extended(suppressions->names, name, NULL, &answer)) {
        answer = GINT_TO_POINTER(try_patterns(suppressions, name));
        g_hash_table_insert(suppressions->names, (void *)name, answer);
    }
    return answer != NULL;
}

/* Every name is tried, so that each pattern that matches counts as used. */
static bool match_frame(const struct mp_stack_frame *frame, void *suppressions)
{
    bool matches = frame->named && match_name(suppressions, frame->function);
    matches |= match_name(suppressions, frame->file);
    matches |= match_name(suppressions, frame->module_path);
    return matches;
}

static bool match_entry_point(const mp_suppressions *suppressions, const char *symbol)
{
    void *answer;
    if (!g_hash_table_lookup_extended(suppressions->entry_points, symbol, NULL, &answer)) {
        g_autofree char *function = mp_name_from_symbol(symbol);
        answer = GINT_TO_POINTER(try_patterns(suppressions, function));
        g_hash_table_insert(suppressions->entry_points, g_strdup(symbol), answer);
    }
    return answer != NULL;
}

mp_suppressions *mp_suppressions_new(GArray *parsed)
{
    mp_suppressions *suppressions = g_new(mp_suppressions, 1);
    *suppressions =
        (mp_suppressions){.parsed = parsed,
                          .compiled = g_new0(struct compiled_suppression, parsed->len),
                          .names = g_hash_table_new(NULL, NULL),
                          .entry_points = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    for (guint i = 0; i < parsed->len; i++) {
        const struct mp_suppression *source = &g_array_index(parsed, struct mp_suppression, i);
        suppressions->compiled[i] = (struct compiled_suppression){
            .pattern = source->glob ? g_pattern_spec_new(source->glob) : NULL,
            .matcher = source->frames ? mp_valgrind_matcher_new(source->frames) : NULL,
            .kinds = source->kinds};
        if (source->glob && !suppressions->stacks)
            suppressions->stacks = mp_stack_matcher_new(match_frame, suppressions);
    }
    return suppressions;
}

void mp_suppressions_free(mp_suppressions *suppressions)
{
    for (guint i = 0; i < suppressions->parsed->len; i++) {
        g_clear_pointer(&suppressions->compiled[i].pattern, g_pattern_spec_free);
        g_clear_pointer(&suppressions->compiled[i].matcher, mp_valgrind_matcher_free);
    }
    g_clear_pointer(&suppressions->stacks, mp_stack_matcher_free);
    g_hash_table_unref(suppressions->names);
    g_hash_table_unref(suppressions->entry_points);
    g_array_unref(suppressions->parsed);
    g_free(suppressions->compiled);
    g_free(suppressions);
}

enum mp_stack_match mp_suppressions_match(mp_suppressions *suppressions, const char *entry_point,
                                          const struct mp_stack *stack, enum mp_leak_kind kind)
{
    enum mp_stack_match best = MP_STACK_DIFFERS;
    if (suppressions->stacks) {
        best = mp_stack_matcher_judge(suppressions->stacks, stack);
        if (match_entry_point(suppressions, entry_point))
            best = MP_STACK_MATCHES;
    }
    /* A block of another kind could be of either of valgrind's. */
    unsigned kinds = kind <= MP_LEAK_INDIRECT ? 1U << kind : ~0U;
    for (guint i = 0; i < suppressions->parsed->len; i++) {
        struct compiled_suppression *suppression = &suppressions->compiled[i];
        if (!(suppression->kinds & kinds) || (best == MP_STACK_MATCHES && suppression->is_used))
            continue;
        enum mp_stack_match match = mp_valgrind_matcher_judge(suppression->matcher, entry_point, stack);
        suppression->is_used |= match == MP_STACK_MATCHES;
        if (best != MP_STACK_MATCHES && match != MP_STACK_DIFFERS)
            best = match;
    }
    return best;
}

int64_t mp_suppressions_unused(const mp_suppressions *suppressions)
{
    int64_t count = 0;
    for (guint i = 0; i < suppressions->parsed->len; i++)
        count += !suppressions->compiled[i].is_used;
    return count;
}
