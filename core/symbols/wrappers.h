/* Which functions only pass an allocation on, so that a stack begins at their caller. */
#ifndef MP_SYMBOLS_WRAPPERS_H
#define MP_SYMBOLS_WRAPPERS_H

#include <stdbool.h>

struct mp_wrappers;

/* The built-in wrappers and those matching `globs`, which is comma-separated or NULL. Safe to share. */
struct mp_wrappers *mp_wrappers_new(const char *globs);
void mp_wrappers_free(struct mp_wrappers *wrappers);

/* `function` is a name as mp_module_resolve gives it. */
bool mp_wrappers_match(const struct mp_wrappers *wrappers, const char *function);

#endif
