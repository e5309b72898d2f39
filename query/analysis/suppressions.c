#include "query/analysis/suppressions.h"

#include <string.h>

#include "query/text/error.h"

struct mp_suppressions {
    GPtrArray *patterns;
    GHashTable *used;     /* a set of patterns */
    GHashTable *verdicts; /* from a frame's string, by address, to whether it matches */
};

mp_suppressions *mp_suppressions_new(void)
{
    mp_suppressions *suppressions = g_new(mp_suppressions, 1);
    suppressions->patterns = g_ptr_array_new_with_free_func((GDestroyNotify)g_pattern_spec_free);
    suppressions->used = g_hash_table_new(NULL, NULL);
    suppressions->verdicts = g_hash_table_new(NULL, NULL);
    return suppressions;
}

void mp_suppressions_free(mp_suppressions *suppressions)
{
    g_ptr_array_unref(suppressions->patterns);
    g_hash_table_unref(suppressions->used);
    g_hash_table_unref(suppressions->verdicts);
    g_free(suppressions);
}

/* A pattern matches anywhere in a name, unless ^ or $ ties it to an end. NULL if the line holds none. */
static GPatternSpec *parse_pattern(char *line)
{
    char *colon = strchr(line, ':');
    if (!colon)
        return NULL;
    *colon = '\0';
    char *pattern = g_strstrip(colon + 1);
    if (g_ascii_strcasecmp(g_strstrip(line), "leak") != 0 || !*pattern)
        return NULL;
    bool at_start = pattern[0] == '^', at_end = g_str_has_suffix(pattern, "$");
    if (at_end)
        pattern[strlen(pattern) - 1] = '\0';
    g_autofree char *glob = g_strconcat(at_start ? "" : "*", pattern + at_start, at_end ? "" : "*", NULL);
    return g_pattern_spec_new(glob);
}

/* A # inside a word belongs to a name, as in {lambda()#1}. */
static char *strip_comment(char *line)
{
    for (char *sign = strchr(line, '#'); sign; sign = strchr(sign + 1, '#')) {
        if (sign == line || g_ascii_isspace(sign[-1])) {
            *sign = '\0';
            break;
        }
    }
    return g_strstrip(line);
}

bool mp_suppressions_add(mp_suppressions *suppressions, const char *path, const char *text, size_t length,
                         GError **error)
{
    if (memchr(text, '\0', length))
        return mp_fail(error, "%s is not UTF-8 text; if it is UTF-16, save it as UTF-8", path);
    g_autofree char *valid = g_utf8_make_valid(text, (gssize)length);
    g_autoptr(GString) clean = g_string_new(valid);
    g_string_replace(clean, "\ufeff", "", 0);
    g_string_replace(clean, "\u00a0", " ", 0);
    g_auto(GStrv) lines = g_regex_split_simple("\\R", clean->str, 0, 0);
    for (int i = 0; lines[i]; i++) {
        g_autofree char *shown = g_strndup(strip_comment(lines[i]), 80);
        if (!*shown)
            continue;
        GPatternSpec *pattern = parse_pattern(lines[i]);
        if (!pattern)
            return mp_fail(error, "%s:%d: expected leak:PATTERN, as LeakSanitizer reads, but found '%s'",
                           path, i + 1, shown);
        g_ptr_array_add(suppressions->patterns, pattern);
    }
    return true;
}

static bool match_name(mp_suppressions *suppressions, const char *name)
{
    void *verdict = NULL;
    if (!*name || g_hash_table_lookup_extended(suppressions->verdicts, name, NULL, &verdict))
        return verdict != NULL;
    g_autofree char *valid = g_utf8_make_valid(name, -1);
    for (guint i = 0; i < suppressions->patterns->len; i++) {
        if (g_pattern_spec_match_string(suppressions->patterns->pdata[i], valid)) {
            verdict = suppressions->patterns->pdata[i];
            g_hash_table_add(suppressions->used, verdict);
        }
    }
    g_hash_table_insert(suppressions->verdicts, (void *)name, verdict);
    return verdict != NULL;
}

bool mp_suppressions_match(mp_suppressions *suppressions, const GPtrArray *frames)
{
    bool matched = false;
    for (guint i = 0; i < frames->len; i++) {
        const struct mp_stack_frame *frame = frames->pdata[i];
        matched |= match_name(suppressions, frame->function);
        matched |= match_name(suppressions, frame->file);
        matched |= match_name(suppressions, frame->module_path);
    }
    return matched;
}

int64_t mp_suppressions_unused(const mp_suppressions *suppressions)
{
    return suppressions->patterns->len - g_hash_table_size(suppressions->used);
}
