/* The functions that have detours; and where the real ones are, in a shim that was loaded late. See
 * wire/attach.h. */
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

/* Adds a detour for a function that has none, and gives it a slot. NULL if there is no room for that. */
struct mp_detour *mp_detours_add(const struct mp_detour *detour);

/* Its place in the list, and its slot, may then go to another. The function is left as it is. */
void mp_detours_drop(struct mp_detour *detour);

/* The list, dropped ones included. */
uint32_t mp_detours_count(void);
struct mp_detour *mp_detours_at(uint32_t index);

/* NULL if the function has none. */
struct mp_detour *mp_detours_of(const void *function);

/* Whether the jump is in place. */
bool mp_detours_is_installed(const struct mp_detour *detour);

/* Changes code that no other thread is running, or else one aligned word of it. */
bool mp_detours_write_code(uint64_t address, const void *bytes, size_t size_bytes);

/* What to call to get past a function's detour; and the way back. Any other address is returned as it is. */
void *mp_detours_original(const void *function);
void *mp_detours_function(const void *original);

#endif
