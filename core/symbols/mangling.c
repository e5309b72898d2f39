#include "core/symbols/mangling.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

enum { MAX_IDENTIFIER_BYTES = 1 << 20, MAX_RUST_STEPS = 64 };

/* Reads a length, and that many bytes into `start`. Returns what follows, or NULL if they are not there. */
static const char *read_identifier(const char *at, bool rust_v0, struct mp_symbol_start *start)
{
    if (*at < '0' || *at > '9')
        return NULL;
    size_t length = (size_t)(*at++ - '0');
    while (length > 0 && length < MAX_IDENTIFIER_BYTES && *at >= '0' && *at <= '9')
        length = length * 10 + (size_t)(*at++ - '0');
    at += rust_v0 && *at == '_';
    start->name = at;
    start->length = length;
    return strnlen(at, length) == length ? at + length : NULL;
}

/* The crate that follows the escaped < of a method's symbol, as in _$LT$alloc..vec..Vec$LT$T$GT$. */
static struct mp_symbol_start rust_type_start(const char *type)
{
    size_t length = strcspn(type, ".$");
    bool has_crate = type[length] == '.' && type[length + 1] == '.';
    return (struct mp_symbol_start){has_crate ? MP_START_RUST_CRATE : MP_START_RUST_UNKNOWN, type, length};
}

/* `at` follows the _Z. */
static struct mp_symbol_start itanium_start(const char *at)
{
    static const char gnu_extensions[] = "9__gnu_cxx", rust_type[] = "_$LT$";
    bool local = *at == 'Z';
    while (*at == 'Z')
        at++;
    bool nested = *at == 'N';
    at += nested;
    while (nested && (*at == 'r' || *at == 'V' || *at == 'K' || *at == 'R' || *at == 'O'))
        at++;
    /* Sa, Sb, Ss, Si, So and Sd abbreviate classes of std. */
    if ((at[0] == 'S' && at[1] && strchr("tabsiod", at[1])) ||
        (at[0] == '9' && strncmp(at, gnu_extensions, strlen(gnu_extensions)) == 0))
        return (struct mp_symbol_start){.kind = MP_START_CXX_LIBRARY};

    struct mp_symbol_start start = {.kind = nested ? MP_START_SCOPE : MP_START_CXX_GLOBAL};
    if (local || !read_identifier(at + (*at == 'L'), false, &start))
        return (struct mp_symbol_start){.kind = MP_START_CXX_OTHER};
    if (nested && start.name[0] == '_' && strncmp(start.name, rust_type, strlen(rust_type)) == 0)
        return rust_type_start(start.name + strlen(rust_type));
    return start;
}

/* A number in base 62 ends with an underscore. */
static const char *skip_number(const char *at)
{
    while (g_ascii_isalnum(*at))
        at++;
    return at + (*at == '_');
}

static const char *skip_disambiguator(const char *at)
{
    return *at == 's' ? skip_number(at) : at;
}

/* A path of modules: an N and a letter for each, the crate or a reference to a path, then their names. */
static const char *skip_module_path(const char *at)
{
    int names = 0;
    for (; at[0] == 'N' && at[1]; at += 2)
        names++;
    if (*at != 'B' && *at != 'C')
        return NULL;
    names += *at == 'C';
    at = *at == 'C' ? at + 1 : skip_number(at);
    for (; at && names > 0; names--)
        at = read_identifier(skip_disambiguator(at), true, &(struct mp_symbol_start){0});
    return at;
}

/* `at` follows the B of a reference to an earlier part of `path`. */
static const char *follow_reference(const char *path, const char *at)
{
    static const char digits[] = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    size_t limit = (size_t)(at - path), offset = 0;
    if (*at == '_')
        return path;
    for (; g_ascii_isalnum(*at) && offset < limit; at++)
        offset = offset * strlen(digits) + (size_t)(strchr(digits, *at) - digits);
    return *at == '_' && offset + 1 < limit ? path + offset + 1 : NULL;
}

/* `path` follows the _R. Each step enters what would be printed first. */
static struct mp_symbol_start rust_v0_start(const char *path)
{
    struct mp_symbol_start start = {.kind = MP_START_RUST_CRATE};
    const char *at = path;
    for (int step = 0; at && step < MAX_RUST_STEPS; step++) {
        char tag = *at++;
        /* Newer built-in types, such as f16, are written as crates without a disambiguator. */
        if (tag == 'C' && *at == 's' && read_identifier(skip_number(at), true, &start))
            return start;
        if (tag == 'N' && *at)
            at++;
        else if (tag == 'M' || tag == 'X')
            at = skip_module_path(skip_disambiguator(at));
        else if (tag == 'B')
            at = follow_reference(path, at);
        else if (tag != 'I' && tag != 'Y')
            break;
    }
    return (struct mp_symbol_start){.kind = MP_START_RUST_UNKNOWN};
}

struct mp_symbol_start mp_symbol_start(const char *symbol)
{
    if (symbol[0] == '_' && symbol[1] == 'Z')
        return itanium_start(symbol + 2);
    if (symbol[0] == '_' && symbol[1] == 'R' && g_ascii_isupper(symbol[2]))
        return rust_v0_start(symbol + 2);
    return (struct mp_symbol_start){.kind = MP_START_UNMANGLED};
}

/* Words that the demanglers write for a code of a letter or two. */
static const char abbreviated_words[] =
    "std allocator basic_string basic_istream basic_ostream basic_iostream char_traits operator new delete "
    "co_await void bool wchar_t unsigned short long ull double __int __float _Float decimal half _Complex "
    "_Imaginary __vector const volatile restrict noexcept throw decltype nullptr auto true false sizeof "
    "alignof "
    "static_cast dynamic_cast const_cast reinterpret_cast this parm lambda unnamed type anonymous namespace "
    "default arg string literal non-virtual covariant return thunk to TLS init wrapper function for "
    "transaction clone closure shim as dyn mut fn unsafe extern str usize isize";

char *mp_symbol_hint(const char *name)
{
    char *longest = g_strdup("");
    for (const char *at = name; *at;) {
        size_t length = 0;
        while (g_ascii_isalpha(at[length]) || at[length] == '_')
            length++;
        if (length > strlen(longest) && !memmem(abbreviated_words, sizeof abbreviated_words, at, length)) {
            g_free(longest);
            longest = g_strndup(at, length);
        }
        at += MAX(length, 1);
    }
    return longest;
}
