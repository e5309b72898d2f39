/*
 * Reading a loaded module's dynamic section and symbols. Unlike dlsym, it takes no lock and allocates
 * nothing.
 */
#ifndef MP_PRELOAD_SESSION_DYNAMIC_H
#define MP_PRELOAD_SESSION_DYNAMIC_H

#include <link.h>
#include <stdbool.h>
#include <stddef.h>

/* The value of an entry such as DT_RELASZ, or 0. */
size_t mp_dynamic_value(const struct link_map *module, ElfW(Sxword) tag);

/* The table that an entry such as DT_SYMTAB points to, or NULL. */
const void *mp_dynamic_table(const struct link_map *module, ElfW(Sxword) tag);

/*
 * The module's next exported definition of `name`, which has one for each version. Begin with `previous`
 * NULL.
 */
const ElfW(Sym) *
    mp_dynamic_find(const struct link_map *module, const char *name, const ElfW(Sym) * previous);

/* The first module from `module` on that exports `name`, or NULL. Nothing may be unloaded meanwhile. */
const struct link_map *mp_dynamic_first_definer(const struct link_map *module, const char *name);

/* Whether `matches` is true of any name that the module takes from another. */
bool mp_dynamic_imports_any(const struct link_map *module, bool (*matches)(const char *name));

#endif
