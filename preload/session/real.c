#include "preload/session/real.h"

#include <dlfcn.h>

#include "preload/session/detours.h"
#include "preload/session/dynamic.h"

struct mp_real mp_real = {.loader = &_r_debug};
const char *mp_shim_path;

static struct dl_find_object allocator_object, loader_object, shim_object;

static bool contains(const struct dl_find_object *object, const void *address)
{
    return address >= object->dlfo_map_start && address < object->dlfo_map_end;
}

bool mp_is_allocator_code(const void *address)
{
    return contains(&allocator_object, address);
}

bool mp_is_allocator_function(const void *real)
{
    return mp_is_allocator_code(mp_detours_function(real));
}

bool mp_is_loader_code(const void *address)
{
    return contains(&loader_object, address);
}

bool mp_is_shim_code(const void *address)
{
    return contains(&shim_object, address);
}

/*
 * A dlsym that fails calls the program's malloc and free, which may not be ready, or may call dlsym
 * themselves.
 */
void *mp_real_next(const char *name)
{
    if (mp_attach_state)
        return mp_detours_original(mp_detours_find(name).address);
    const struct link_map *definer = mp_dynamic_first_definer(shim_object.dlfo_link_map->l_next, name);
    if (definer && mp_dynamic_is_malloc_debug(definer))
        return (char *)definer->l_addr + mp_dynamic_find(definer, name, NULL)->st_value;
    return definer ? dlsym(RTLD_NEXT, name) : NULL;
}

bool mp_real_is_shadowed(const char *name)
{
    for (const struct link_map *library = shim_object.dlfo_link_map->l_prev; library && !mp_attach_state;
         library = library->l_prev)
        if (mp_dynamic_find(library, name, NULL))
            return true;
    return false;
}

void mp_real_resolve(void)
{
    _dl_find_object((void *)mp_real_resolve, &shim_object);
    mp_real.malloc = mp_real_next("malloc");
    mp_real.free = mp_real_next("free");
    mp_real.calloc = mp_real_next("calloc");
    mp_real.realloc = mp_real_next("realloc");
    mp_real.memalign = mp_real_next("memalign");
    mp_real.aligned_alloc = mp_real_next("aligned_alloc");
    mp_real.posix_memalign = mp_real_next("posix_memalign");
    const struct r_debug *loader = mp_real_next("_r_debug");
    if (loader)
        mp_real.loader = loader;
    _dl_find_object((void *)mp_real.loader->r_ldbase, &loader_object);

    _dl_find_object(mp_detours_function(mp_real.malloc), &allocator_object);
    mp_shim_path = shim_object.dlfo_link_map->l_name;
    mp_real.library = allocator_object.dlfo_link_map->l_name;
    mp_real.is_libc = mp_is_allocator_code(mp_real_next("gnu_get_libc_version"));
    mp_real.is_sanitizer =
        mp_dynamic_find(allocator_object.dlfo_link_map, "__sanitizer_print_stack_trace", NULL) != NULL;
    mp_real.replaced = mp_real_is_shadowed("malloc");
}
