/* Function names as people read and type them. */
#ifndef MP_SYMBOLS_NAMES_H
#define MP_SYMBOLS_NAMES_H

#include <glib.h>
#include <stdbool.h>

/* As in struct mp_source_frame. */
struct mp_function_name {
    const char *function, *symbol;
};

/* Copies both into `text`, as valid UTF-8. `symbol` may be NULL, or have a version. */
struct mp_function_name mp_function_name_keep(GStringChunk *text, const char *function, const char *symbol);

/*
 * The name behind a symbol whose look tells its language, in valid UTF-8, without return type, ABI tags,
 * symbol version or the suffix of a compiler's clone. Free it with g_free.
 */
char *mp_name_from_symbol(const char *symbol);

bool mp_name_is_rust_symbol(const char *symbol);

/* The length of a symbol without its version and clone suffix. */
int mp_name_symbol_length(const char *symbol);

/* The opening parenthesis of a C++ name's parameter list. NULL for C and Rust names, which have none. */
const char *mp_name_parameters(const char *name);

/* `name` without parameters, template arguments and anonymous namespaces. Free it with g_free. */
char *mp_name_plain(const char *name);

/* `prefixes` ends with NULL. */
bool mp_name_starts_with_any(const char *name, const char *const *prefixes);

/* Whether it is in a namespace of the standard library of C++ or Rust. */
bool mp_name_is_of_library(const char *name);

#endif
