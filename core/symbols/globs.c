#include "core/symbols/globs.h"

#include <string.h>

#include "core/symbols/names.h"

/* A bracket that is never closed, as in operator<, is an ordinary character. */
static const char *item_end(const char *item)
{
    int depth = 0;
    const char *at = item;
    for (; *at && (depth > 0 || *at != ','); at++) {
        if (*at == '(' || *at == '<')
            depth++;
        else if ((*at == ')' || *at == '>') && depth > 0)
            depth--;
    }
    return depth == 0 ? at : strchrnul(item, ',');
}

char **mp_globs_split(const char *list)
{
    g_autoptr(GStrvBuilder) items = g_strv_builder_new();
    while (*list) {
        const char *end = item_end(list);
        g_autofree char *item = g_strstrip(g_strndup(list, end - list));
        if (*item)
            g_strv_builder_add(items, item);
        list = *end ? end + 1 : end;
    }
    return g_strv_builder_end(items);
}

GPatternSpec *mp_glob_new(const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    return g_pattern_spec_new(valid);
}

struct mp_spellings mp_spellings_of(const char *function)
{
    const char *parameters = mp_name_parameters(function);
    return (struct mp_spellings){
        .full = function,
        .without_parameters = parameters ? g_strndup(function, parameters - function) : NULL,
        .plain = strpbrk(function, "<(") ? mp_name_plain(function) : NULL,
    };
}

void mp_spellings_clear(struct mp_spellings *spellings)
{
    g_free(spellings->without_parameters);
    g_free(spellings->plain);
}

static bool matches(GPatternSpec *glob, const char *text)
{
    return text && g_utf8_validate(text, -1, NULL) && g_pattern_spec_match_string(glob, text);
}

bool mp_glob_matches_function(GPatternSpec *glob, const struct mp_spellings *function)
{
    return matches(glob, function->full) || matches(glob, function->without_parameters) ||
           matches(glob, function->plain);
}

bool mp_glob_matches_path(GPatternSpec *glob, const char *path)
{
    for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
        if (matches(glob, slash + 1))
            return true;
    }
    return matches(glob, path);
}

bool mp_glob_matches_library(GPatternSpec *glob, const char *path)
{
    g_autofree char *name = g_path_get_basename(path);
    for (char *dot = strrchr(name, '.'); dot; dot = strrchr(name, '.')) {
        *dot = '\0';
        if (matches(glob, name))
            return true;
    }
    return mp_glob_matches_path(glob, path);
}
