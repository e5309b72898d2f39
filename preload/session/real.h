/* The allocator that comes after the shim, whichever it is. */
#ifndef MP_PRELOAD_SESSION_REAL_H
#define MP_PRELOAD_SESSION_REAL_H

#include <link.h>
#include <stdbool.h>
#include <stddef.h>

#include "wire/arch.h"

#define MP_EXPORT __attribute__((visibility("default")))

struct mp_real {
    void *(*malloc)(size_t);
    void (*free)(void *);
    void *(*calloc)(size_t, size_t);
    void *(*realloc)(void *, size_t);
    void *(*memalign)(size_t, size_t);
    void *(*aligned_alloc)(size_t, size_t);
    int (*posix_memalign)(void **, size_t, size_t);

    const struct r_debug *loader; /* its state: an executable's copy of _r_debug is never updated */

    const char *library; /* the allocator's path */
    bool is_libc;
    bool is_sanitizer; /* it calls malloc before it can serve the calls that starting a session makes */
    bool replaced;     /* the program's calls reach another malloc first */
};

extern MP_HIDDEN struct mp_real mp_real;
extern const char *mp_shim_path;

void mp_real_resolve(void);

/* The next definition of a function, or NULL. Only for start-up: dlsym erases a pending dlerror. */
void *mp_real_next(const char *name);

/* Whether the program's calls of a function reach a definition before the shim's. */
bool mp_real_is_shadowed(const char *name);

bool mp_is_allocator_code(const void *address);
bool mp_is_allocator_function(const void *real); /* from mp_real_next */
bool mp_is_loader_code(const void *address);
bool mp_is_shim_code(const void *address);

#endif
