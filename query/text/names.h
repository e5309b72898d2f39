/* C++ and Rust function names, which can run to thousands of characters. */
#ifndef MP_TEXT_NAMES_H
#define MP_TEXT_NAMES_H

#include <glib.h>
#include <stdbool.h>

/* Appends a name. If it is long, … stands for the depths of its template arguments and parameters. */
void mp_append_short_name(GString *out, const char *name);

/* The name as people say it, Cache::insert for Cache<int>::insert(int) const. Free it with g_free. */
char *mp_plain_name(const char *name);

/* Whether a name holds a text, or with `whole` is that text, in any letter case. Both may be any bytes. */
bool mp_name_matches(const char *name, const char *text, bool whole);

#endif
