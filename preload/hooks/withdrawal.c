#include "preload/hooks/withdrawal.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>

#include "preload/hooks/resolve.h"
#include "preload/session/dynamic.h"
#include "preload/session/real.h"

static const char *const of_jemalloc[] = {"mallocx", "rallocx", "xallocx", "dallocx", "sdallocx", NULL};
static const char *const of_newer_libc[] = {"pidfd_spawn", "pidfd_spawnp", NULL};
static const char *const shortcuts[] = {"strdup", "strndup", "wcsdup", "reallocf", "reallocarr", NULL};

enum {
    MAX_HIDDEN =
        (sizeof of_jemalloc + sizeof of_newer_libc + sizeof shortcuts) / sizeof(char *) + MP_OPERATOR_FORMS
};

/* Symbols of one module that are to be hidden. */
struct hiding {
    const struct link_map *module;
    const uintptr_t *values[MAX_HIDDEN];
    size_t count;
};

static void add(struct hiding *hiding, const char *name)
{
    const ElfW(Sym) *symbol = mp_dynamic_find(hiding->module, name, NULL);
    if (symbol)
        hiding->values[hiding->count++] = &symbol->st_value;
}

/* The loader passes over a symbol whose value is 0. */
static bool hide(const struct hiding *hiding)
{
    return hiding->count && mp_dynamic_overwrite(hiding->module, hiding->values, hiding->count, 0);
}

static void bind_to_next(const struct link_map *module, const uintptr_t *slot, const char *name,
                         const struct link_map *owner)
{
    const struct link_map *next = mp_dynamic_first_definer(owner->l_next, name);
    mp_dynamic_overwrite(module, &slot, 1,
                         next ? next->l_addr + mp_dynamic_find(next, name, NULL)->st_value : 0);
}

static void unbind_module(const struct link_map *module, const struct dl_find_object *owner)
{
    struct mp_imports imports = mp_dynamic_imports(module);
    for (const ElfW(Rela) * relocation; (relocation = mp_imports_next(&imports));) {
        uintptr_t slot = module->l_addr + relocation->r_offset;
        const void *target = slot % sizeof target ? NULL : *(void **)slot;
        if (target < owner->dlfo_map_start || target >= owner->dlfo_map_end)
            continue;
        const char *name = mp_imports_name(&imports, relocation);
        if (name && !mp_dynamic_find(owner->dlfo_link_map, name, NULL))
            bind_to_next(module, (const uintptr_t *)slot, name, owner->dlfo_link_map);
    }
}

static void unbind_hidden(const struct dl_find_object *owner)
{
    const struct link_map *module = owner->dlfo_link_map;
    while (module->l_prev)
        module = module->l_prev;
    for (; module; module = module->l_next)
        if (module != owner->dlfo_link_map)
            unbind_module(module, owner);
}

void mp_withdrawal_of_hooks(void)
{
    static bool is_done;
    if (is_done)
        return;
    is_done = true;
    int saved_errno = errno;
    struct dl_find_object object = mp_dynamic_object_at(shortcuts);
    const struct link_map *shim = object.dlfo_link_map;
    struct hiding hiding = {.module = shim};
    /* The hooks clear blocks and the leak scan sizes them, both by the rules of a single allocator. */
    const struct link_map *allocator = mp_dynamic_first_definer(shim->l_next, "malloc");
    for (const char *const *name = of_jemalloc; *name; name++)
        if (!allocator || mp_dynamic_first_definer(shim->l_next, *name) != allocator)
            add(&hiding, *name);
    for (const char *const *name = of_newer_libc; *name; name++)
        if (!mp_dynamic_first_definer(shim->l_next, *name))
            add(&hiding, *name);
    /* In a C program, a plug-in's own operators come first only if ours are gone. */
    for (const char *const *name = mp_hooks_new_symbols; name < mp_hooks_new_symbols + MP_OPERATOR_FORMS;
         name++)
        if (!mp_dynamic_first_definer(shim->l_next, *name))
            add(&hiding, *name);
    if (hide(&hiding))
        unbind_hidden(&object);
    errno = saved_errno;
}

void mp_withdrawal_of_shortcuts(void)
{
    if (mp_real.is_libc || mp_real.is_sanitizer)
        return;
    struct dl_find_object object = mp_dynamic_object_at(mp_real.malloc);
    struct hiding hiding = {.module = object.dlfo_link_map};
    for (const char *const *name = shortcuts; *name; name++)
        if (mp_dynamic_first_definer(object.dlfo_link_map->l_next, *name))
            add(&hiding, *name);
    if (hide(&hiding))
        unbind_hidden(&object);
}
