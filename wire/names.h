/* The names of pools, zones, plots and frame sets. A name has one small id in all processes of a session. */
#ifndef MP_WIRE_NAMES_H
#define MP_WIRE_NAMES_H

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

enum { MP_NAME_IDS = 1 << 16, MP_MAX_NAMES = 60000, MP_NAME_ARENA_BYTES = 8 << 20, MP_MAX_NAME_BYTES = 512 };

struct mp_names {
    _Atomic uint32_t count, arena_used;
    _Atomic uint32_t offsets[MP_NAME_IDS]; /* a hash table, indexed by id */
    char arena[MP_NAME_ARENA_BYTES];       /* a 16-bit length before each name */
};

/* A zone site's name is this, then its name, function and file, each with a NUL. */
struct mp_zone_site_header {
    uint32_t line, color;
};

/* Takes no lock. 0 when there is no room for another name. */
uint32_t mp_names_intern(struct mp_names *names, const void *bytes, uint16_t length);

/* NULL if no name has that id. The bytes are in shared memory, and have no NUL at their end. */
const char *mp_names_find(const struct mp_names *names, uint32_t id, uint16_t *length);

#endif
