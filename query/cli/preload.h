/* The libraries that `memprof run` loads into a program. */
#ifndef MP_CLI_PRELOAD_H
#define MP_CLI_PRELOAD_H

#include <glib.h>
#include <stdbool.h>

typedef struct mp_preload {
    char *shim_path;
    char *link_path; /* a temporary name for the shim, if the loader would split its path; else NULL */
    char *variable;  /* the value for LD_PRELOAD */
} mp_preload;

/* `allocator` is a name such as jemalloc, the path of a library, or NULL. */
mp_preload *mp_preload_new(const char *allocator, GError **error);

/* Call it once no process of the program can exec any more. */
void mp_preload_remove_link(const mp_preload *preload);

void mp_preload_free(mp_preload *preload);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(mp_preload, mp_preload_free)

#endif
