#include "core/symbols/pool_rules.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "core/symbols/globs.h"

enum { MAX_FILE_BYTES = 1 << 20, MAX_RULE_BYTES = 1 << 16 };

enum glob_subject { FUNCTION = 1, SOURCE = 2, SHARED_LIBRARY = 4, EXECUTABLE = 8 };

struct rule {
    char *pool;
    char *text;
    GPatternSpec *glob;
    unsigned subjects;
    _Atomic bool matched;
};

struct mp_pool_rules {
    GArray *rules;
};

static void clear_rule(void *data)
{
    struct rule *rule = data;
    g_free(rule->pool);
    g_free(rule->text);
    g_pattern_spec_free(rule->glob);
}

static unsigned subjects_of_prefix(const char *prefix)
{
    static const struct {
        const char *prefix;
        unsigned subjects;
    } prefixes[] = {
        {"function", FUNCTION},
        {"file", SOURCE},
        {"library", SHARED_LIBRARY | EXECUTABLE},
        {"lib", SHARED_LIBRARY | EXECUTABLE},
        {"module", SHARED_LIBRARY | EXECUTABLE},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++) {
        if (g_ascii_strcasecmp(prefix, prefixes[i].prefix) == 0)
            return prefixes[i].subjects;
    }
    return 0;
}

/* Trims in place. */
static char *unquote(char *text)
{
    size_t length = strlen(g_strstrip(text));
    if (length < 2 || !strchr("\"'", text[0]) || strchr(text + 1, text[0]) != text + length - 1)
        return text;
    text[length - 1] = '\0';
    return g_strstrip(text + 1);
}

/* These return what is wrong, or NULL. */
static const char *add_glob(struct mp_pool_rules *rules, const char *pool, const char *text)
{
    g_autofree char *copy = g_strdup(text);
    char *glob = copy;
    unsigned subjects = FUNCTION | SOURCE | SHARED_LIBRARY;
    char *colon = strchr(glob, ':');
    if (colon && colon[1] != ':') {
        *colon = '\0';
        subjects = subjects_of_prefix(g_strstrip(glob));
        if (!subjects)
            return "the prefixes are function:, file: and library:";
        glob = g_strstrip(colon + 1);
    }
    if (!*glob)
        return "a glob is empty";
    if (strchr(glob, '=') && !strstr(glob, "operator"))
        return "it has a second '='; separate rules with ';'";
    struct rule rule = {g_strdup(pool), g_strdup_printf("%s=%s", pool, text), mp_glob_new(glob), subjects,
                        false};
    g_array_append_val(rules->rules, rule);
    return NULL;
}

static const char *add_rule(struct mp_pool_rules *rules, const char *text)
{
    if (strlen(text) > MAX_RULE_BYTES)
        return "it is longer than 64 KiB";
    g_auto(GStrv) sides = g_strsplit(text, "=", 2);
    if (!sides[0] || !sides[1])
        return "expected NAME=GLOB";
    const char *pool = unquote(sides[0]);
    if (!*pool)
        return "the pool has no name";
    if (strlen(pool) > UINT8_MAX)
        return "the pool's name is longer than 255 bytes";
    g_auto(GStrv) globs = mp_globs_split(unquote(sides[1]));
    const char *fault = globs[0] ? NULL : "it has no glob";
    for (char **glob = globs; *glob && !fault; glob++)
        fault = add_glob(rules, pool, unquote(*glob));
    return fault;
}

static bool add_line(struct mp_pool_rules *rules, const char *line, GError **error)
{
    if (!g_utf8_validate(line, -1, NULL)) {
        g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE, "pool rules must be UTF-8 text");
        return false;
    }
    g_auto(GStrv) texts = g_strsplit_set(line, ";\n", -1);
    for (char **text = texts; *text; text++) {
        const char *rule = unquote(*text);
        const char *fault = *rule ? add_rule(rules, rule) : NULL;
        if (fault) {
            g_autofree char *start = g_utf8_substring(rule, 0, MIN(g_utf8_strlen(rule, -1), 200));
            g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE, "bad pool rule '%s': %s", start,
                        fault);
            return false;
        }
    }
    return true;
}

/* A # inside a word belongs to a name, as in {lambda()#1}. */
static void cut_comment(char *line)
{
    for (char *mark = strchr(line, '#'); mark; mark = strchr(mark + 1, '#')) {
        if (mark == line || g_ascii_isspace(mark[-1])) {
            *mark = '\0';
            return;
        }
    }
}

/* Not g_file_get_contents, which has no limit. */
static GString *read_text(const char *path, GError **error)
{
    g_autofree char *bytes = g_malloc(MAX_FILE_BYTES + 1);
    FILE *file = fopen(path, "re");
    size_t size = file ? fread(bytes, 1, MAX_FILE_BYTES + 1, file) : 0;
    const char *fault = NULL;
    if (!file || ferror(file))
        fault = g_strerror(errno);
    else if (size > MAX_FILE_BYTES)
        fault = "it is larger than 1 MiB";
    else if (memchr(bytes, '\0', size))
        fault = "it is not UTF-8 text";
    if (file)
        fclose(file);
    if (!fault)
        return g_string_new_len(bytes, (gssize)size);
    g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE, "cannot read pool rules from %s: %s", path,
                fault);
    return NULL;
}

static bool add_file(struct mp_pool_rules *rules, const char *path, GError **error)
{
    g_autoptr(GString) text = read_text(path, error);
    if (!text)
        return false;
    g_string_replace(text, "\uFEFF", "", 0);
    g_string_replace(text, "\u00A0", " ", 0);
    g_string_replace(text, "\r\n", "\n", 0);
    g_auto(GStrv) lines = g_strsplit_set(text->str, "\r\n", -1);
    g_autoptr(GString) rule = g_string_new(NULL);
    for (int i = 0; lines[i]; i++) {
        cut_comment(lines[i]);
        g_string_append(rule, g_strstrip(lines[i]));
        bool continues = rule->len > 0 && rule->str[rule->len - 1] == ',' && lines[i + 1];
        if (continues && !strchr(lines[i + 1], '='))
            continue;
        if (!add_line(rules, rule->str, error)) {
            g_prefix_error(error, "%s:%d: ", path, i + 1);
            return false;
        }
        g_string_truncate(rule, 0);
    }
    return true;
}

struct mp_pool_rules *mp_pool_rules_parse(const char *rules, const char *file, GError **error)
{
    struct mp_pool_rules *parsed = g_new(struct mp_pool_rules, 1);
    parsed->rules = g_array_new(FALSE, FALSE, sizeof(struct rule));
    g_array_set_clear_func(parsed->rules, clear_rule);
    if ((!rules || add_line(parsed, rules, error)) && (!file || add_file(parsed, file, error)))
        return parsed;
    mp_pool_rules_free(parsed);
    return NULL;
}

void mp_pool_rules_free(struct mp_pool_rules *rules)
{
    if (!rules)
        return;
    g_array_unref(rules->rules);
    g_free(rules);
}

const char *mp_pool_rules_match(struct mp_pool_rules *rules, const struct mp_source_frame *frame,
                                const char *module_path)
{
    if (rules->rules->len == 0)
        return NULL;
    struct mp_spellings function = mp_spellings_of(frame->function ? frame->function : "");
    unsigned known = (frame->function ? FUNCTION : 0) | (frame->file ? SOURCE : 0);
    if (module_path)
        known |= strstr(module_path, ".so") ? SHARED_LIBRARY : EXECUTABLE;

    const char *pool = NULL;
    for (guint i = 0; i < rules->rules->len; i++) {
        struct rule *rule = &g_array_index(rules->rules, struct rule, i);
        unsigned subjects = rule->subjects & known;
        if (((subjects & FUNCTION) && mp_glob_matches_function(rule->glob, &function)) ||
            ((subjects & SOURCE) && mp_glob_matches_path(rule->glob, frame->file)) ||
            ((subjects & (SHARED_LIBRARY | EXECUTABLE)) &&
             mp_glob_matches_library(rule->glob, module_path))) {
            rule->matched = true;
            pool = pool ? pool : rule->pool;
        }
    }
    mp_spellings_clear(&function);
    return pool;
}

char **mp_pool_rules_unmatched(const struct mp_pool_rules *rules)
{
    g_autoptr(GStrvBuilder) unmatched = g_strv_builder_new();
    for (guint i = 0; i < rules->rules->len; i++) {
        const struct rule *rule = &g_array_index(rules->rules, struct rule, i);
        if (!rule->matched)
            g_strv_builder_add(unmatched, rule->text);
    }
    return g_strv_builder_end(unmatched);
}
