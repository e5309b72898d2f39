#include "query/analysis/suppression_file.h"

#include <string.h>

#include "core/store/leak_kind.h"
#include "query/text/error.h"

#define INTERCEPTOR "__interceptor_"

enum { LOST_KINDS = 1 << MP_LEAK_LOST | 1 << MP_LEAK_INDIRECT, MAX_FRAME_PATTERNS = 500 };

struct suppression_reader {
    const char *path;
    char **lines;
    int number;  /* of the line that was read last, from 1 */
    bool is_log; /* of valgrind's, in which the program's own output stands between the entries */
    GArray *suppressions;
    GError **error;
};

static void clear_frame_pattern(void *data)
{
    g_free(((struct mp_frame_pattern *)data)->glob);
}

static void clear_suppression(void *data)
{
    struct mp_suppression *suppression = data;
    g_free(suppression->glob);
    g_clear_pointer(&suppression->frames, g_array_unref);
}

GArray *mp_suppression_array_new(void)
{
    GArray *suppressions = g_array_new(FALSE, FALSE, sizeof(struct mp_suppression));
    g_array_set_clear_func(suppressions, clear_suppression);
    return suppressions;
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

/* The next line that holds anything, or NULL. */
static char *next_line(struct suppression_reader *reader)
{
    while (reader->lines[reader->number]) {
        char *line = strip_comment(reader->lines[reader->number++]);
        if (*line)
            return line;
    }
    return NULL;
}

static bool reject(const struct suppression_reader *reader, const char *expected, const char *found)
{
    g_autofree char *shown = found ? g_utf8_substring(found, 0, MIN(g_utf8_strlen(found, -1), 80)) : NULL;
    if (!reader->error)
        return false;
    if (!found)
        return mp_fail(reader->error, "%s:%d: expected %s, but the file ends", reader->path, reader->number,
                       expected);
    return mp_fail(reader->error, "%s:%d: expected %s, but found '%s'", reader->path, reader->number,
                   expected, shown);
}

/* What follows "key:", or NULL if the line has another key or no value. */
static const char *value_of(const char *line, const char *key)
{
    if (g_ascii_strncasecmp(line, key, strlen(key)) != 0)
        return NULL;
    line += strlen(key);
    line += strspn(line, " \t");
    if (*line++ != ':')
        return NULL;
    line += strspn(line, " \t");
    return *line ? line : NULL;
}

/* A pattern matches anywhere in a name, unless ^ or $ ties it to an end. */
static char *glob_of_pattern(const char *pattern)
{
    bool at_start = pattern[0] == '^', at_end = g_str_has_suffix(pattern, "$");
    pattern += at_start;
    /* Some versions of LeakSanitizer show malloc as __interceptor_malloc. */
    if (g_str_has_prefix(pattern, INTERCEPTOR) && pattern[strlen(INTERCEPTOR)])
        pattern += strlen(INTERCEPTOR);
    return g_strdup_printf("%s%.*s%s", at_start ? "" : "*", (int)strlen(pattern) - at_end, pattern,
                           at_end ? "" : "*");
}

static bool parse_kinds(const char *list, unsigned *kinds)
{
    static const struct {
        const char *name;
        unsigned kinds;
    } known[] = {{"definite", 1 << MP_LEAK_LOST},
                 {"indirect", 1 << MP_LEAK_INDIRECT},
                 {"all", LOST_KINDS},
                 {"possible", 0},
                 {"reachable", 0},
                 {"none", 0}};
    g_auto(GStrv) names = g_strsplit(list, ",", 0);
    *kinds = 0;
    for (char **name = names; *name; name++) {
        size_t i = 0;
        while (i < G_N_ELEMENTS(known) && g_ascii_strcasecmp(g_strstrip(*name), known[i].name) != 0)
            i++;
        if (i == G_N_ELEMENTS(known))
            return false;
        *kinds |= known[i].kinds;
    }
    return true;
}

static bool parse_frame_pattern(const char *line, struct mp_frame_pattern *pattern)
{
    const char *value;
    if (strcmp(line, "...") == 0) {
        *pattern = (struct mp_frame_pattern){.type = MP_PATTERN_ANY_FRAMES};
    } else if ((value = value_of(line, "fun"))) {
        *pattern = (struct mp_frame_pattern){MP_PATTERN_FUNCTION, g_strndup(value, strcspn(value, "@")), 0};
    } else if ((value = value_of(line, "obj"))) {
        *pattern = (struct mp_frame_pattern){MP_PATTERN_OBJECT, g_strdup(value), 0};
    } else if ((value = value_of(line, "src"))) {
        const char *colon = strrchr(value, ':');
        guint64 number = 0;
        bool has_line = colon && g_ascii_string_to_unsigned(colon + 1, 10, 0, G_MAXINT, &number, NULL);
        *pattern = (struct mp_frame_pattern){
            MP_PATTERN_SOURCE, g_strndup(value, has_line ? (size_t)(colon - value) : strlen(value)),
            (int)number};
    } else {
        return false;
    }
    return true;
}

static bool parse_leak_entry(struct suppression_reader *reader)
{
    g_autoptr(GArray) frames = g_array_new(FALSE, FALSE, sizeof(struct mp_frame_pattern));
    g_array_set_clear_func(frames, clear_frame_pattern);
    unsigned kinds = LOST_KINDS;
    const char *line = next_line(reader), *list = line ? value_of(line, "match-leak-kinds") : NULL;
    if (list && !parse_kinds(list, &kinds))
        return reject(reader, "definite, indirect, possible, reachable, all or none", list);
    for (line = list ? next_line(reader) : line; !frames->len || g_strcmp0(line, "}") != 0;
         line = next_line(reader)) {
        struct mp_frame_pattern pattern;
        if (frames->len == MAX_FRAME_PATTERNS)
            return reject(reader, "} after 500 stack frames", line);
        if (!line || !parse_frame_pattern(line, &pattern))
            return reject(reader, frames->len ? "fun:, obj:, src:, ... or }" : "fun:, obj:, src: or ...",
                          line);
        g_array_append_val(frames, pattern);
    }
    if (kinds) {
        struct mp_suppression suppression = {.frames = g_steal_pointer(&frames), .kinds = kinds};
        g_array_append_val(reader->suppressions, suppression);
    }
    return true;
}

/* After the opening brace. */
static bool parse_entry(struct suppression_reader *reader)
{
    const char *name = next_line(reader), *line = next_line(reader);
    if (!name || !line || !strchr(line, ':') || value_of(line, "fun") || value_of(line, "match-leak-kinds"))
        return reject(reader, "a line with a name, and then one like Memcheck:Leak", line);
    if (g_regex_match_simple("^([^:]*,)?\\s*memcheck\\s*(,[^:]*)?:\\s*leak$", line, G_REGEX_CASELESS, 0))
        return parse_leak_entry(reader);
    while (line && strcmp(line, "}") != 0 && strcmp(line, "{") != 0)
        line = next_line(reader);
    return g_strcmp0(line, "}") == 0 || reject(reader, "}", line);
}

static bool parse_line(struct suppression_reader *reader, const char *line)
{
    if (strcmp(line, "{") == 0)
        return parse_entry(reader);
    if (reader->is_log)
        return true;
    const char *pattern = value_of(line, "leak");
    if (!pattern)
        return reject(reader, "leak:PATTERN, as LeakSanitizer reads, or valgrind's { on a line by itself",
                      line);
    struct mp_suppression suppression = {.glob = glob_of_pattern(pattern)};
    g_array_append_val(reader->suppressions, suppression);
    return true;
}

bool mp_suppression_file_parse(const char *path, const char *text, size_t length, GArray *suppressions,
                               GError **error)
{
    if (memchr(text, '\0', length))
        return mp_fail(error, "%s is not UTF-8 text; if it is UTF-16, save it as UTF-8", path);
    g_autofree char *valid = g_utf8_make_valid(text, (gssize)length);
    g_autoptr(GString) clean = g_string_new(valid);
    g_string_replace(clean, "\ufeff", "", 0);
    g_string_replace(clean, "\u00a0", " ", 0);
    g_string_replace(clean, "\r\n", "\n", 0);
    g_auto(GStrv) lines = g_strsplit_set(clean->str, "\r\n", 0);
    bool is_log = g_regex_match_simple("^==[0-9:. ]+==", clean->str, G_REGEX_MULTILINE, 0);
    struct suppression_reader reader = {path, lines, 0, is_log, suppressions, error};
    for (const char *line; (line = next_line(&reader));)
        if (!parse_line(&reader, line) && error)
            return false;
    return true;
}
