/* The allocators that are known by the names of their functions. */
#ifndef MP_ALLOCATORS_FAMILIES_H
#define MP_ALLOCATORS_FAMILIES_H

#include "wire/functions.h"

/* A list of these ends with a NULL name. */
struct mp_known_function {
    const char *name;
    struct mp_signature signature;
};

/* Their names follow a prefix, which may be empty. */
extern const struct mp_known_function mp_c_functions[], mp_jemalloc_functions[];

extern const struct mp_known_function mp_operators[];

struct mp_family {
    const char *name;
    const char *prefix;   /* of `functions`, and of mp_c_functions */
    const char *signs[2]; /* every copy has one of these functions, and no other code does */
    const struct mp_known_function *functions;
    const char *const *mappers; /* globs for the functions that call mmap or sbrk */
};

/* All but jemalloc, whose prefix is the builder's choice. They end with a NULL name. */
extern const struct mp_family mp_families[];

extern const char *const mp_jemalloc_mappers[];

#endif
