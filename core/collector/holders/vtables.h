/* The class of a C++ object, from its first word. */
#ifndef MP_HOLDERS_VTABLES_H
#define MP_HOLDERS_VTABLES_H

#include "core/base/table.h"
#include "core/collector/holders/loaded_files.h"
#include "core/symbols/types.h"

struct mp_vtable {
    uint64_t address;
    char *mangled_name; /* from its run-time type information, which stripping leaves; may be NULL */

    /* After mp_vtables_name. Both are NULL if it is no vtable after all. */
    const char *name;
    const struct mp_type *type;
};

struct mp_vtables {
    const struct mp_loaded_files *files;
    struct mp_table numbers; /* by address */
    GArray *list;            /* by number; the first stands for none */
};

void mp_vtables_init(struct mp_vtables *vtables, const struct mp_loaded_files *files);
void mp_vtables_destroy(struct mp_vtables *vtables);

/* The number of what may be a vtable at that address, or 0. It reads the process. */
uint32_t mp_vtables_find(struct mp_vtables *vtables, uint64_t address);

void mp_vtables_name(struct mp_vtables *vtables, struct mp_types *types, GStringChunk *text);

static inline struct mp_vtable *mp_vtable_at(const struct mp_vtables *vtables, uint32_t number)
{
    return &g_array_index(vtables->list, struct mp_vtable, number);
}

#endif
