/*
 * Gives detours to the functions that the collector has found, and keeps what their hooks need. Only
 * start-up, a step of an attach, or the holder of the search lock may call this.
 */
#ifndef MP_PRELOAD_HOOKS_FOUND_FUNCTIONS_H
#define MP_PRELOAD_HOOKS_FOUND_FUNCTIONS_H

#include <link.h>
#include <stdbool.h>

#include "preload/hooks/wrapped_calls.h"
#include "wire/functions.h"

/*
 * Lists the detours of the group that begins at `first`, but for functions that have one, and returns its
 * end.
 * `*has_room` becomes false if some could not be listed. `discoveries` is as for mp_wrapped_calls_prepare.
 */
const struct mp_found_function *mp_found_functions_list(const struct link_map *module,
                                                        const struct mp_found_function *first,
                                                        const struct mp_found_function *end,
                                                        const struct mp_discoveries *discoveries,
                                                        bool *has_room);

/*
 * Once the group's detours are in place, or sure to be, and there is a session. `is_lasting`: its module is
 * never unloaded, and may be called now.
 */
void mp_found_functions_announce(const struct mp_found_function *first, const struct mp_found_function *end,
                                 bool is_lasting);

/* Reports that the group's allocator or function is not hooked. */
void mp_found_functions_refuse(const struct link_map *module, const struct mp_found_function *first,
                               const char *reason);

/*
 * Frees the detours that `module` has listed and not installed, and those of unloaded modules. No module may
 * be unloaded meanwhile.
 */
void mp_found_functions_tidy(const struct link_map *module);

/* A child repeats its parent's announcements. */
void mp_found_functions_after_fork(void);

/* Whether a known allocator has been found to serve the program's malloc. */
bool mp_found_functions_serve_malloc(void);

#endif
