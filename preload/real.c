#include "preload/real.h"

#include <dlfcn.h>
#include <link.h>

struct mp_real mp_real;
const char *mp_shim_path;

static struct dl_find_object allocator_object, shim_object;

static bool contains(const struct dl_find_object *object, const void *address)
{
    return address >= object->dlfo_map_start && address < object->dlfo_map_end;
}

bool mp_is_allocator_code(const void *address)
{
    return contains(&allocator_object, address);
}

bool mp_is_shim_code(const void *address)
{
    return contains(&shim_object, address);
}

void *mp_real_next(const char *name)
{
    return dlsym(RTLD_NEXT, name);
}

bool mp_real_is_shadowed(const char *name)
{
    void *first = dlsym(RTLD_DEFAULT, name);
    if (!first || mp_is_shim_code(first))
        return false;
    /* An executable that only takes the function's address has a stub for it, under an undefined symbol. */
    Dl_info info;
    const ElfW(Sym) *symbol = NULL;
    dladdr1(first, &info, (void **)&symbol, RTLD_DL_SYMENT);
    return !symbol || symbol->st_shndx != SHN_UNDEF;
}

void mp_real_resolve(void)
{
    mp_real.malloc = mp_real_next("malloc");
    mp_real.free = mp_real_next("free");
    mp_real.calloc = mp_real_next("calloc");
    mp_real.realloc = mp_real_next("realloc");
    mp_real.memalign = mp_real_next("memalign");
    mp_real.aligned_alloc = mp_real_next("aligned_alloc");
    mp_real.posix_memalign = mp_real_next("posix_memalign");

    _dl_find_object((void *)mp_real.malloc, &allocator_object);
    _dl_find_object((void *)mp_real_resolve, &shim_object);
    mp_shim_path = shim_object.dlfo_link_map->l_name;
    mp_real.library = allocator_object.dlfo_link_map->l_name;
    mp_real.is_libc = mp_is_allocator_code(mp_real_next("gnu_get_libc_version"));
    mp_real.replaced = mp_real_is_shadowed("malloc");
}
