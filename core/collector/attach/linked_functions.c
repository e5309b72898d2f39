#include "core/collector/attach/linked_functions.h"

#include <fcntl.h>

#include "core/collector/allocators/finder.h"
#include "core/collector/attach/held_swaps.h"

static bool has_other_malloc(const struct mp_target *target)
{
    for (guint i = 0; i < target->modules->len; i++) {
        const struct mp_target_module *module = target->modules->pdata[i];
        if (module != target->libc && module != target->loader &&
            !strstr(module->first->path, "libmemprof") && mp_target_symbol(module, "malloc").end)
            return true;
    }
    return false;
}

/* NULL on failure. */
static struct mp_module *open_file(const struct mp_target_module *module, Dwarf_Addr *bias)
{
    const char *path = dwfl_module_info(module->symbols, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
    int fd = path && dwfl_module_getelf(module->symbols, bias) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    return fd < 0 ? NULL : mp_module_open(fd, module->first->path, &(struct mp_symbol_options){0});
}

static void search(const struct mp_target_module *module, enum mp_search_scope scope, const GPtrArray *named,
                   GArray *found)
{
    Dwarf_Addr bias;
    struct mp_module *file = open_file(module, &bias);
    if (file)
        mp_find_functions(file, bias, scope, named, found);
    mp_module_free(file);
}

static const struct mp_target_module *module_at(const struct mp_target *target, uint64_t address)
{
    for (guint i = 0; i < target->modules->len; i++) {
        const struct mp_target_module *module = target->modules->pdata[i];
        if (address >= module->code.start && address < module->code.end)
            return module;
    }
    return NULL;
}

/* Those of each module in which a lookup is hooked. */
static void add_held_swaps(const struct mp_target *target, const GPtrArray *named, GArray *found)
{
    g_autoptr(GArray) held = g_array_new(false, false, sizeof(struct mp_held_swap));
    const struct mp_found_function *all = (const void *)found->data, *previous = NULL;
    for (guint i = 0; i < found->len; i++) {
        const struct mp_target_module *module = module_at(target, all[i].address);
        enum mp_swap exported = all[i].signature.entry;
        if (!module || all[i].signature.role != MP_FUNCTION_LOOKS_UP_SWAPS)
            continue;
        if (!previous || previous->signature.entry != exported ||
            module_at(target, previous->address) != module)
            mp_held_swaps_find(target, module, exported, held);
        previous = &all[i];
    }
    for (guint i = 0; i < held->len; i++) {
        struct mp_held_swap swap = g_array_index(held, struct mp_held_swap, i);
        const struct mp_target_module *module = module_at(target, swap.address);
        Dwarf_Addr bias;
        struct mp_module *file = module ? open_file(module, &bias) : NULL;
        if (file)
            mp_find_swap_at(file, bias, swap.address, swap.swap, named, found);
        mp_module_free(file);
    }
}

GArray *mp_linked_functions_find(const struct mp_target *target, const GPtrArray *named)
{
    GArray *found = g_array_new(false, false, sizeof(struct mp_found_function));
    for (guint i = 0; i < target->modules->len; i++) {
        const struct mp_target_module *module = target->modules->pdata[i];
        /* The shim hooks the program's malloc by its name, and then passes over what is found here. */
        bool is_plain = module == target->libc && !has_other_malloc(target);
        if (module == target->loader)
            search(module, MP_SEARCH_LOADER, named, found);
        else if (!strstr(module->first->path, "libmemprof") && (!is_plain || named->len))
            search(module, is_plain ? MP_SEARCH_NAMED : MP_SEARCH_ALL, named, found);
    }
    add_held_swaps(target, named, found);
    return found;
}
