/* The functions that the user has named, in MEMPROF_TRACK and MEMPROF_FRAME_ON. */
#ifndef MP_ALLOCATORS_RULES_H
#define MP_ALLOCATORS_RULES_H

#include <glib.h>
#include <stdbool.h>

#include "wire/functions.h"
#include "wire/swaps.h"

struct mp_named_function {
    char *name;
    char *last_word; /* of the name, which its symbol must contain */
    char *pool;      /* NULL for one that ends a frame */
    struct mp_signature signature;
    _Atomic bool is_found; /* in some module */
};

/* An array of struct mp_named_function. Either text may be NULL. */
GPtrArray *mp_named_functions_parse(const char *track, const char *frame_on, GError **error);

/* The function of MEMPROF_FRAME_ON, or NULL. */
struct mp_named_function *mp_named_functions_frame_on(const GPtrArray *functions);

/* `globs`, which may be NULL, and the names of the allocators' functions, with commas between. Or NULL. */
char *mp_named_functions_as_wrappers(const GPtrArray *functions, const char *globs);

/* Whether the symbol is that function's, or that of a copy which the compiler has specialized. */
bool mp_named_function_matches(const struct mp_named_function *function, const char *symbol);

#endif
