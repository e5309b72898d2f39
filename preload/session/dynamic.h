/*
 * A loaded module's dynamic section, symbols and relocations. Unlike dlsym, it takes no lock and allocates
 * nothing.
 */
#ifndef MP_PRELOAD_SESSION_DYNAMIC_H
#define MP_PRELOAD_SESSION_DYNAMIC_H

#include <dlfcn.h>
#include <link.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The module that has this address. All is NULL if there is none. */
struct dl_find_object mp_dynamic_object_at(const void *address);

const struct link_map *mp_dynamic_c_library(void);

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

/* This library of glibc's has only hidden versions, which programs bind to and dlsym passes over. */
bool mp_dynamic_is_malloc_debug(const struct link_map *module);

/* Whether the module takes that name from another. It is quicker than looking at the relocations. */
bool mp_dynamic_needs(const struct link_map *module, const char *name);

/* The loader's record of the next namespace, or NULL. */
const struct r_debug *mp_dynamic_next_namespace(const struct r_debug *loader);

/* Nothing gives the length of the symbol table, but every import has a relocation. */
struct mp_imports {
    const ElfW(Rela) * next, *end, *calls, *calls_end;
    const ElfW(Sym) * symbols;
    const char *names;
};

struct mp_imports mp_dynamic_imports(const struct link_map *module);

/* The next relocation that has a symbol, or NULL. */
const ElfW(Rela) * mp_imports_next(struct mp_imports *imports);

/* Its symbol's name, or NULL if the module defines that itself. */
const char *mp_imports_name(const struct mp_imports *imports, const ElfW(Rela) * relocation);

/* Whether `matches` is true of any name that the module takes from another. */
bool mp_dynamic_imports_any(const struct link_map *module, bool (*matches)(const char *name));

/* The functions that the shim exports and has not withdrawn. */
struct mp_own_exports {
    const struct link_map *shim;
    const ElfW(Sym) * next, *end;
};

struct mp_own_exports mp_dynamic_own_exports(void);

/* The next one's name, or NULL. */
const char *mp_own_exports_next(struct mp_own_exports *exports, const void **function);

/* Its program headers; none if they cannot be found. */
const ElfW(Phdr) * mp_dynamic_segments(const struct link_map *module, size_t *count);

/* Changes one or more words of one table of a relocated module, even if read-only. Threads see either value.
 */
bool mp_dynamic_overwrite(const struct link_map *module, const uintptr_t *const *words, size_t count,
                          uintptr_t value);

#endif
