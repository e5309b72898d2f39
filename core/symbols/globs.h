/* The globs of --skip, --pool and annotate, in which * and ? are the only special characters. */
#ifndef MP_SYMBOLS_GLOBS_H
#define MP_SYMBOLS_GLOBS_H

#include <glib.h>
#include <stdbool.h>

/* The trimmed, non-empty items of a list. A comma in f(a, b) or T<a, b> does not split. For g_strfreev. */
char **mp_globs_split(const char *list);

/* Unlike with GLib's own functions, globs and what they are matched with may be any bytes. */
GPatternSpec *mp_glob_new(const char *text);

/* The ways to write one function, worked out once for any number of globs. */
struct mp_spellings {
    const char *full;
    char *without_parameters;
    char *plain;
};
struct mp_spellings mp_spellings_of(const char *function);
void mp_spellings_clear(struct mp_spellings *spellings);

bool mp_glob_matches_function(GPatternSpec *glob, const struct mp_spellings *function);

/* Matches the whole path, or its end from any folder on. */
bool mp_glob_matches_path(GPatternSpec *glob, const char *path);

/* As a path, or libz.so.1.2 as libz.so.1, libz.so or libz. */
bool mp_glob_matches_library(GPatternSpec *glob, const char *path);

#endif
