#include "core/collector/allocators/rules.h"

#include <string.h>

#include "core/symbols/names.h"
#include "wire/entry_points.h"

static void free_function(void *data)
{
    struct mp_named_function *function = data;
    g_free(function->name);
    g_free(function->last_word);
    g_free(function->pool);
    g_free(function);
}

/* Operators, parameters and the like are encoded in a symbol, but words are not. */
static char *find_last_word(const char *name)
{
    g_autofree char *plain = mp_name_plain(name);
    const char *cut = strstr(plain, "::operator"), *end = cut ? cut : plain + strlen(plain);
    const char *start = end;
    while (start > plain && (g_ascii_isalnum(start[-1]) || start[-1] == '_'))
        start--;
    return g_strndup(start, (size_t)(end - start));
}

static void add(GPtrArray *functions, const char *name, const char *pool, struct mp_signature signature)
{
    struct mp_named_function *function = g_new0(struct mp_named_function, 1);
    function->name = g_strstrip(g_strdup(name));
    function->last_word = find_last_word(function->name);
    function->pool = g_strdup(pool);
    function->signature = signature;
    g_ptr_array_add(functions, function);
}

/* Takes a last number off the text, with the `separator` before it. 0 if there is none. */
static int take_number(char *text, char separator)
{
    char *start = strrchr(text, separator);
    guint64 number;
    if (!start || !g_ascii_string_to_unsigned(start + 1, 10, 0, G_MAXINT, &number, NULL))
        return 0;
    *start = '\0';
    return number >= 1 && number <= MP_MAX_ARGUMENT ? (int)number : -1;
}

/* NULL, or what is wrong with it. `plain_count` is how many so far have one argument. */
static const char *parse_function(GPtrArray *functions, const char *pool, char *text, int *plain_count)
{
    int count = take_number(g_strstrip(text), '*'), last = take_number(text, ':');
    int block = take_number(text, ':');
    if (count < 0 || last < 0 || block < 0)
        return "arguments are counted from 1 to 16";
    if (!last || !*text || g_str_has_suffix(text, ":"))
        return "each function needs its name, a colon and the number of an argument";
    struct mp_signature signature = {block ? MP_FUNCTION_RESIZES : MP_FUNCTION_ALLOCATES, (uint8_t)last,
                                     (uint8_t)count, (uint8_t)block, .entry = MP_ENTRY_TRACK_HOOK};
    *plain_count += !block;
    if (*plain_count > 2)
        return "it has more than two such functions; give the others in another rule for the same pool";
    if (!block && *plain_count == 2)
        signature = (struct mp_signature){MP_FUNCTION_RELEASES, .block = (uint8_t)last};
    if (block == last || (count && !signature.size))
        return "a block cannot be a size too";
    add(functions, text, pool, signature);
    return NULL;
}

static const char *parse_rule(GPtrArray *functions, const char *rule)
{
    g_auto(GStrv) sides = g_strsplit(rule, "=", 2);
    if (!sides[1] || !*g_strstrip(sides[0]) || !*g_strstrip(sides[1]))
        return "it needs a pool, an equals sign and a function";
    if (strlen(sides[0]) >= MP_MAX_POOL_BYTES || !g_utf8_validate(sides[0], -1, NULL))
        return "the pool's name must be UTF-8, and shorter than 64 bytes";
    g_auto(GStrv) parts = g_strsplit(sides[1], ",", -1);
    const char *fault = NULL;
    int plain_count = 0;
    for (char **part = parts; *part && !fault; part++)
        fault = parse_function(functions, sides[0], *part, &plain_count);
    return fault;
}

GPtrArray *mp_named_functions_parse(const char *track, const char *frame_on, GError **error)
{
    g_autoptr(GPtrArray) functions = g_ptr_array_new_with_free_func(free_function);
    g_auto(GStrv) rules = g_strsplit(track ? track : "", ";", -1);
    for (char **rule = rules; *rule; rule++) {
        const char *fault = *g_strstrip(*rule) ? parse_rule(functions, *rule) : NULL;
        if (!fault)
            continue;
        g_autofree char *shown = g_strescape(*rule, NULL);
        g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE,
                    "MEMPROF_TRACK has \"%.200s\", but %s: the form is POOL=ALLOC:N,FREE:M,RESIZE:M:N", shown,
                    fault);
        return NULL;
    }
    if (frame_on)
        add(functions, frame_on, NULL, (struct mp_signature){.role = MP_FUNCTION_ENDS_FRAME});
    return g_steal_pointer(&functions);
}

struct mp_named_function *mp_named_functions_frame_on(const GPtrArray *functions)
{
    struct mp_named_function *last = functions->len ? functions->pdata[functions->len - 1] : NULL;
    return last && !last->pool ? last : NULL;
}

char *mp_named_functions_as_wrappers(const GPtrArray *functions, const char *globs)
{
    GString *all = g_string_new(globs);
    for (guint i = 0; i < functions->len; i++) {
        const struct mp_named_function *function = functions->pdata[i];
        if (function->pool)
            g_string_append_printf(all, "%s%s", all->len ? "," : "", function->name);
    }
    return g_string_free(all, all->len == 0);
}

bool mp_named_function_matches(const struct mp_named_function *function, const char *symbol)
{
    if (!strstr(symbol, function->last_word))
        return false;
    size_t length = (size_t)mp_name_symbol_length(symbol);
    if (length == strlen(function->name) && strncmp(symbol, function->name, length) == 0)
        return true;
    g_autofree char *name = mp_name_from_symbol(symbol);
    g_autofree char *plain = mp_name_plain(name);
    const char *parameters = mp_name_parameters(name);
    g_autofree char *instance = g_strndup(name, parameters ? (size_t)(parameters - name) : 0);
    return g_str_equal(name, function->name) || g_str_equal(instance, function->name) ||
           g_str_equal(plain, function->name);
}
