#include "query/annotate/highlight.h"

#include <glib.h>
#include <string.h>

static const char keywords[] =
    " alignas alignof as asm async auto await break case catch class co_await co_return co_yield concept"
    " const const_cast consteval constexpr continue crate decltype default delete do dyn dynamic_cast else"
    " enum explicit extern false final fn for friend goto if impl in inline let loop match mod move mut"
    " mutable namespace new noexcept nullptr operator override private protected pub public"
    " reinterpret_cast requires restrict return self sizeof static static_assert static_cast struct switch"
    " template this throw trait true try typedef typename union unsafe use using virtual volatile where"
    " while NULL ";
static const char types[] =
    " bool char double float int long short signed unsigned void f32 f64 i8 i16 i32 i64"
    " isize str u8 u16 u32 u64 usize ";

static bool is_listed(const char *list, const char *word, size_t length)
{
    g_autofree char *padded = g_strdup_printf(" %.*s ", (int)length, word);
    return strstr(list, padded) != NULL;
}

static const char *word_end(const char *at)
{
    while (g_ascii_isalnum(*at) || *at == '_')
        at++;
    return at;
}

/* NULL for the lone quote of a Rust lifetime. */
static const char *literal_end(const char *quote)
{
    const char *at = quote + 1;
    if (*quote == '\'' && *at && *at != '\\' && *g_utf8_next_char(at) != '\'')
        return NULL;
    for (; *at && *at != *quote; at++)
        at += at[0] == '\\' && at[1];
    return *at ? at + 1 : at;
}

static const char *kind_of_word(const char *word, size_t length)
{
    if (is_listed(keywords, word, length))
        return "keyword";
    bool typedef_name = length > 2 && strncmp(word + length - 2, "_t", 2) == 0;
    return typedef_name || is_listed(types, word, length) ? "type" : NULL;
}

/* Returns the token's end. `kind` becomes NULL for plain text, and a word is looked up only if `classify`. */
static const char *next_token(const char *at, bool *in_comment, bool classify, const char **kind)
{
    *kind = "comment";
    if (*in_comment || (at[0] == '/' && at[1] == '*')) {
        const char *close = strstr(*in_comment ? at : at + 2, "*/");
        *in_comment = !close;
        return close ? close + 2 : at + strlen(at);
    }
    if (at[0] == '/' && at[1] == '/')
        return at + strlen(at);
    const char *end = *at == '"' || *at == '\'' ? literal_end(at) : NULL;
    if (end) {
        *kind = "string";
    } else if (g_ascii_isdigit(*at)) {
        *kind = "number";
        for (end = word_end(at); (*end == '.' || *end == '\'') && g_ascii_isxdigit(end[1]);)
            end = word_end(end + 1);
    } else if (*at == '#') {
        *kind = "directive";
        end = word_end(at + 1 + strspn(at + 1, " \t"));
    } else {
        end = word_end(at);
        *kind = classify && end > at ? kind_of_word(at, end - at) : NULL;
    }
    return end > at ? end : g_utf8_next_char(at);
}

static void add_span(json_t *spans, const char *kind, const char *start, const char *end)
{
    if (spans && end > start)
        json_array_append_new(spans, json_pack("[s s%]", kind, start, (size_t)(end - start)));
}

void mp_highlight_line(const char *line, bool *in_comment, json_t *spans)
{
    const char *plain = line;
    const char *at = line;
    while (*at) {
        const char *kind = NULL;
        const char *end = next_token(at, in_comment, spans != NULL, &kind);
        if (kind) {
            add_span(spans, "plain", plain, at);
            add_span(spans, kind, at, end);
            plain = end;
        }
        at = end;
    }
    add_span(spans, "plain", plain, at);
}
