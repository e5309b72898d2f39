#include "core/collector/attach/linked_functions.h"

#include <fcntl.h>

#include "core/collector/allocators/finder.h"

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

static void search(const struct mp_target_module *module, enum mp_search_scope scope, const GPtrArray *named,
                   GArray *found)
{
    Dwarf_Addr bias;
    const char *path = dwfl_module_info(module->symbols, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
    int fd = path && dwfl_module_getelf(module->symbols, &bias) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    struct mp_module *file =
        fd < 0 ? NULL : mp_module_open(fd, module->first->path, &(struct mp_symbol_options){0});
    if (file)
        mp_find_functions(file, bias, scope, named, found);
    mp_module_free(file);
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
    return found;
}
