/*
 * The collector's copies of the names that programs have put in shared memory. They live as long as it does.
 */
#ifndef MP_COLLECTOR_NAMES_H
#define MP_COLLECTOR_NAMES_H

#include "wire/names.h"

/* Its strings are valid UTF-8. `function` and `file` may be NULL. */
struct mp_zone_site {
    const char *name, *function, *file;
    uint32_t line, color;
    const char *declared_name; /* NULL unless `name` was given to a running zone */
};

struct mp_name_cache;

struct mp_name_cache *mp_name_cache_new(const struct mp_names *shared);

/* An unknown id reads as "(unnamed)". Equal names have the same address. */
const char *mp_name_text(struct mp_name_cache *cache, uint64_t id);
const struct mp_zone_site *mp_name_zone_site(struct mp_name_cache *cache, uint64_t id);

#endif
