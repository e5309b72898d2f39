#include "core/symbols/type_names.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

#include "core/symbols/names.h"

enum { MAX_DEPTH = 32 };

/* The comma or the bracket that ends the argument at `at`. */
static const char *argument_end(const char *at)
{
    for (int depth = 0; *at; at++) {
        bool closes = *at == ')' || *at == ']' || (*at == '>' && at[-1] != '-');
        if (depth == 0 && (closes || *at == ','))
            break;
        depth += (*at == '<' || *at == '(' || *at == '[') - closes;
    }
    return at;
}

static bool is_default_argument(const char *argument)
{
    static const char *const prefixes[] = {"std::allocator<",
                                           "std::char_traits<",
                                           "std::less<",
                                           "std::hash<",
                                           "std::equal_to<",
                                           "std::default_delete<",
                                           "(__gnu_cxx::_Lock_policy)",
                                           "__gnu_cxx::_S_",
                                           "alloc::alloc::Global",
                                           "std::hash::random::RandomState",
                                           "std::collections::hash::map::RandomState",
                                           NULL};
    return mp_name_starts_with_any(argument + strspn(argument, " "), prefixes);
}

/* The length of "alloc::vec::" in "alloc::vec::Vec". C++'s library has no names in capitals. */
static size_t rust_modules_length(const char *at)
{
    static const char *const crates[] = {"alloc::", "core::", "std::", NULL};
    const char *end = at;
    for (size_t length;
         (length = strspn(end, "abcdefghijklmnopqrstuvwxyz_")) && g_str_has_prefix(end + length, "::");)
        end += length + 2;
    return mp_name_starts_with_any(at, crates) && g_ascii_isupper(*end) ? (size_t)(end - at) : 0;
}

/* Copies a word, and returns its end. A number loses its suffix. */
static const char *write_word(GString *text, const char *at)
{
    const char *start = at += rust_modules_length(at);
    while (g_ascii_isalnum(*at) || *at == '_')
        at++;
    const char *end = at;
    while (g_ascii_isdigit(*start) && strchr("uUlL", end[-1]))
        end--;
    g_string_append_len(text, start, end - start);
    return at;
}

static void write_type(GString *text, const char *at, const char *end, int depth);

/* `at` is the opening bracket. Returns what follows the closing one. */
static const char *write_arguments(GString *text, const char *at, int depth)
{
    g_string_append_c(text, '<');
    for (bool is_first = true; is_first || *at == ','; is_first = false) {
        const char *start = at + 1;
        at = argument_end(start);
        if (!is_first && is_default_argument(start))
            continue;
        g_string_append(text, is_first ? "" : ", ");
        write_type(text, start, at, depth + 1);
    }
    g_string_append_c(text, '>');
    return at + (*at != '\0');
}

static void write_type(GString *text, const char *at, const char *end, int depth)
{
    size_t start = text->len;
    for (at += strspn(at, " "); at < end;) {
        if (*at == '<' && depth < MAX_DEPTH)
            at = write_arguments(text, at, depth);
        else if (g_ascii_isalnum(*at) || *at == '_')
            at = write_word(text, at);
        else if (*at == ' ' && (at + 1 == end || strchr("*&[", at[1])))
            at++;
        else
            g_string_append_c(text, *at++);
    }
    const char *constant = g_strrstr(text->str + start, " const");
    if (constant && constant[-1] != '*' &&
        !constant[strlen(" const") + strspn(constant + strlen(" const"), "*&")]) {
        g_string_erase(text, constant - text->str, strlen(" const"));
        g_string_insert(text, (gssize)start, "const ");
    }
}

char *mp_type_name_simplify(const char *name)
{
    static const char *const spellings[][2] = {
        {"__cxx11::", ""},
        {"std::__1::", "std::"},
        {"(anonymous namespace)::", ""},
        {"long long unsigned int", "unsigned long long"},
        {"long unsigned int", "unsigned long"},
        {"short unsigned int", "unsigned short"},
        {"long int", "long"},
        {"short int", "short"},
    };
    g_autoptr(GString) spelled = g_string_new(name);
    for (size_t i = 0; i < G_N_ELEMENTS(spellings); i++)
        g_string_replace(spelled, spellings[i][0], spellings[i][1], 0);
    GString *text = g_string_new(NULL);
    write_type(text, spelled->str, spelled->str + spelled->len, 0);
    g_string_replace(text, "std::basic_string<char>", "std::string", 0);
    return g_string_free(text, false);
}

char *mp_type_name_argument(const char *name)
{
    const char *open = strchr(name, '<');
    return open ? g_strchomp(g_strndup(open + 1, argument_end(open + 1) - open - 1)) : NULL;
}

char *mp_type_name_counted(const char *name)
{
    static const char *const blocks[] = {"std::_Sp_counted_ptr_inplace<",
                                         "std::__shared_ptr_emplace<",
                                         "ArcInner<",
                                         "RcInner<",
                                         "RcBox<",
                                         NULL};
    return mp_name_starts_with_any(name, blocks) ? mp_type_name_argument(name) : NULL;
}

bool mp_type_name_is_allocated_singly(const char *name)
{
    static const char *const parts[] = {"std::_Sp_counted_",
                                        "std::__shared_ptr_",
                                        "std::_Rb_tree_node<",
                                        "std::_List_node<",
                                        "std::_Fwd_list_node<",
                                        "std::__detail::_Hash_node<",
                                        "std::__tree_node<",
                                        "std::__list_node<",
                                        "std::__forward_list_node<",
                                        "std::__hash_node<",
                                        NULL};
    return mp_name_starts_with_any(name, parts) && g_str_has_suffix(name, ">");
}
