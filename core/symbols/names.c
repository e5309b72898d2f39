#include "core/symbols/names.h"

#include <glib.h>
#include <stdlib.h>
#include <string.h>

#include "core/symbols/plain_symbols.h"

#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>
#include <libiberty/safe-ctype.h>

/* The Rust demangler looks up letters and digits here. libiberty's own table has no linking exception, and
 * defining this one keeps it out of our programs. */
const unsigned short _sch_istable[256] = {['0' ... '9'] = _sch_isdigit | _sch_isxdigit,
                                          ['A' ... 'F'] = _sch_isupper | _sch_isxdigit,
                                          ['G' ... 'Z'] = _sch_isupper,
                                          ['a' ... 'f'] = _sch_islower | _sch_isxdigit,
                                          ['g' ... 'z'] = _sch_islower};

static const char anonymous_namespace[] = "(anonymous namespace)::";

static const char *keep_valid(GStringChunk *text, const char *name, size_t length)
{
    g_autofree char *repaired =
        g_utf8_validate_len(name, length, NULL) ? NULL : g_utf8_make_valid(name, (gssize)length);
    return repaired ? g_string_chunk_insert(text, repaired)
                    : g_string_chunk_insert_len(text, name, (gssize)length);
}

struct mp_function_name mp_function_name_keep(GStringChunk *text, const char *function, const char *symbol)
{
    size_t length = strlen(function), symbol_length = symbol ? strcspn(symbol, "@") : 0;
    struct mp_function_name name = {.function = keep_valid(text, function, length)};
    if (symbol_length > 0 && (symbol_length != length || memcmp(symbol, function, length) != 0))
        name.symbol = keep_valid(text, symbol, symbol_length);
    return name;
}

/* Go, Zig and OpenMP names have dots of their own, so only known suffixes are cut. */
static bool is_clone_suffix(const char *suffix)
{
    static const char *const kinds[] = {"constprop",  "part",   "cold",        "isra",   "lto_priv", "llvm",
                                        "localalias", "__uniq", "specialized", "__part", "abi0"};
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        size_t length = strlen(kinds[i]);
        if (strncmp(suffix, kinds[i], length) == 0 && strchr(".@", suffix[length]))
            return true;
    }
    return g_ascii_isdigit(suffix[0]);
}

int mp_name_symbol_length(const char *symbol)
{
    const char *end = symbol + strcspn(symbol, ".@");
    while (*end == '.' && (end == symbol || end[-1] == '.' || !is_clone_suffix(end + 1)))
        end += 1 + strcspn(end + 1, ".@");
    return (int)(end - symbol);
}

bool mp_name_is_rust_symbol(const char *symbol)
{
    if (g_str_has_prefix(symbol, "_R"))
        return g_ascii_isupper(symbol[2]);
    /* The older scheme looks like a C++ name whose last part is a hash. */
    static const int hash_length = sizeof "17h0123456789abcdefE" - 1;
    int length = mp_name_symbol_length(symbol);
    return g_str_has_prefix(symbol, "_ZN") && length > hash_length && symbol[length - 1] == 'E' &&
           g_str_has_prefix(symbol + length - hash_length, "17h");
}

static void remove_abi_tags(char *name)
{
    for (char *tag = strstr(name, "[abi:"); tag; tag = strstr(tag, "[abi:")) {
        const char *end = strchr(tag, ']');
        if (!end)
            return;
        memmove(tag, end + 1, strlen(end + 1) + 1);
    }
}

char *mp_name_from_symbol(const char *symbol)
{
    g_autofree char *bare = g_strndup(symbol, mp_name_symbol_length(symbol));
    g_autofree char *plain = mp_is_surely_ada(bare) ? mp_ada_name(bare) : mp_fortran_module_name(bare);
    if (plain)
        return g_utf8_make_valid(plain, -1);
    /* Not cplus_demangle: these two come with a linking exception, and it does not. */
    char *demangled = mp_name_is_rust_symbol(bare) ? rust_demangle(bare, 0) : NULL;
    if (!demangled && g_str_has_prefix(bare, "_Z"))
        demangled = cplus_demangle_v3(bare, DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP);
    char *name = g_utf8_make_valid(demangled ? demangled : bare, -1);
    free(demangled);
    remove_abi_tags(name);
    return name;
}

const char *mp_name_parameters(const char *name)
{
    const char *close = strrchr(name, ')');
    if (!close ||
        close[1 + strspn(close + 1, " &constvlaie")] != '\0') /* only const, volatile and & follow */
        return NULL;
    int depth = 0;
    for (const char *at = close; at > name; at--) {
        depth += (*at == ')') - (*at == '(');
        if (depth == 0)
            return at;
    }
    return NULL;
}

char *mp_name_plain(const char *name)
{
    const char *parameters = mp_name_parameters(name);
    const char *end = parameters ? parameters : name + strlen(name);
    GString *plain = g_string_sized_new(end - name);
    int depth = 0;
    for (const char *at = name; at < end; at++) {
        if (*at == '(' && g_str_has_prefix(at, anonymous_namespace)) {
            at += strlen(anonymous_namespace) - 1;
        } else if (depth == 0 && *at == 'o' && g_str_has_prefix(at, "operator")) {
            size_t length = strlen("operator") + strspn(at + strlen("operator"), "<>=-");
            g_string_append_len(plain, at, (gssize)length);
            at += length - 1;
        } else if (*at == '<' && at > name) {
            depth++;
        } else if (*at == '>' && depth > 0) {
            depth -= at[-1] != '-';
        } else if (depth == 0) {
            g_string_append_c(plain, *at);
        }
    }
    /* Rust writes f::<T>. */
    g_string_replace(plain, "::::", "::", 0);
    if (g_str_has_suffix(plain->str, "::"))
        g_string_truncate(plain, plain->len - 2);
    return g_strchomp(g_string_free(plain, FALSE));
}

bool mp_name_starts_with_any(const char *name, const char *const *prefixes)
{
    /* A program waits while this is asked of each of its symbols. */
    for (; *prefixes; prefixes++) {
        size_t same = 0;
        while ((*prefixes)[same] && (*prefixes)[same] == name[same])
            same++;
        if (!(*prefixes)[same])
            return true;
    }
    return false;
}

bool mp_name_is_of_library(const char *name)
{
    static const char *const prefixes[] = {"std::", "__gnu_cxx::", "alloc::", "core::", "hashbrown::", NULL};
    return mp_name_starts_with_any(name + strspn(name, "<"), prefixes);
}
