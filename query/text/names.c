#include "query/text/names.h"

#include <string.h>

enum { NAME_WIDTH = 60 };

/* Drops what lies inside more than `kept_depth` brackets. A leading bracket is Rust's, and holds the name. */
static void append_to_depth(GString *out, const char *name, int kept_depth)
{
    int depth = name[0] == '<' || name[0] == '(' ? -1 : 0;
    for (const char *at = name; *at; at++) {
        if (g_str_has_prefix(at, "operator")) {
            size_t length = strlen("operator") + strspn(at + strlen("operator"), "<>=-");
            g_string_append_len(out, at, depth <= kept_depth ? (gssize)length : 0);
            at += length - 1;
            continue;
        }
        depth -= depth > 0 && (*at == '>' || *at == ')');
        if (depth <= kept_depth)
            g_string_append_c(out, *at);
        if ((*at == '<' || *at == '(') && depth++ == kept_depth && at[1] != ')')
            g_string_append(out, "…");
    }
}

void mp_append_short_name(GString *out, const char *name)
{
    size_t start = out->len;
    g_string_append(out, name);
    for (int depth = 2; depth >= 0 && out->len - start > NAME_WIDTH; depth--)
        append_to_depth(g_string_truncate(out, start), name, depth);
}

char *mp_plain_name(const char *name)
{
    static const char *const noise[] = {
        "(anonymous namespace)::", "::(…)", "<…>", "(…)", "()", " const", "[abi:cxx11]"};
    if (!strpbrk(name, "<(["))
        return g_strdup(name);
    GString *plain = g_string_new(NULL);
    append_to_depth(plain, name, 0);
    for (size_t i = 0; i < G_N_ELEMENTS(noise); i++)
        g_string_replace(plain, noise[i], "", 0);
    return g_string_free(plain, FALSE);
}

static char *lower_case(const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    return g_utf8_strdown(valid, -1);
}

bool mp_name_matches(const char *name, const char *text, bool whole)
{
    if (g_str_is_ascii(text))
        return whole ? g_ascii_strcasecmp(name, text) == 0 : strcasestr(name, text) != NULL;
    g_autofree char *lower_name = lower_case(name);
    g_autofree char *lower_text = lower_case(text);
    return whole ? g_str_equal(lower_name, lower_text) : strstr(lower_name, lower_text) != NULL;
}
