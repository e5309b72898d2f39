/* Where the real functions are, in a shim that was loaded into a running process. See wire/attach.h. */
#ifndef MP_PRELOAD_SESSION_DETOURS_H
#define MP_PRELOAD_SESSION_DETOURS_H

#include <link.h>

#include "wire/arch.h"
#include "wire/attach.h"

/* NULL unless the shim was loaded late. */
extern MP_HIDDEN struct mp_attach_state *mp_attach_state;

struct mp_definition {
    const struct link_map *module; /* NULL if there is none */
    const ElfW(Sym) * symbol;
    char *address;
};

/* What the program's own references to `name` reach. The loader must be idle. */
struct mp_definition mp_detours_find(const char *name);

/* Adds a detour, unless that function has one, and gives it a slot. False if there is no room for that. */
bool mp_detours_add(const struct mp_detour *detour);

/* What to call to get past a function's detour; and the way back. Any other address is returned as it is. */
void *mp_detours_original(const void *function);
void *mp_detours_function(const void *original);

#endif
