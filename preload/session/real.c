#include "preload/session/real.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>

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

static const void *dynamic_table(const struct link_map *library, ElfW(Sxword) tag)
{
    for (const ElfW(Dyn) *entry = library->l_ld; entry->d_tag != DT_NULL; entry++) {
        /* The loader relocates these in place, unless the section is read-only. */
        if (entry->d_tag == tag)
            return (const void *)(entry->d_un.d_ptr +
                                  (entry->d_un.d_ptr < library->l_addr ? library->l_addr : 0));
    }
    return NULL;
}

/* The range of the library's symbols that could have this name. */
static void candidates(const struct link_map *library, const char *name, uint32_t *first, uint32_t *end)
{
    const uint32_t *table = dynamic_table(library, DT_GNU_HASH);
    *first = *end = 0;
    if (!table) {
        const uint32_t *old_table = dynamic_table(library, DT_HASH);
        *end = old_table ? old_table[1] : 0;
        return;
    }
    uint32_t hash = 5381;
    for (const char *letter = name; *letter; letter++)
        hash = hash * 33 + (unsigned char)*letter;
    uint32_t bucket_count = table[0], first_hashed = table[1], filter_words = table[2];
    const uint32_t *buckets = table + 4 + 2 * (size_t)filter_words, *chains = buckets + bucket_count;
    if (!bucket_count || buckets[hash % bucket_count] < first_hashed)
        return;
    *first = *end = buckets[hash % bucket_count];
    while (!(chains[(*end)++ - first_hashed] & 1)) {
    }
}

static bool defines(const struct link_map *library, const char *name)
{
    const ElfW(Sym) *symbols = dynamic_table(library, DT_SYMTAB);
    const char *names = dynamic_table(library, DT_STRTAB);
    uint32_t index, end;
    for (candidates(library, name, &index, &end); index < end; index++)
        if (symbols[index].st_shndx != SHN_UNDEF && strcmp(names + symbols[index].st_name, name) == 0)
            return true;
    return false;
}

/* A dlsym that fails calls the program's malloc and free, which may not be ready, or may call dlsym
 * themselves. */
void *mp_real_next(const char *name)
{
    for (const struct link_map *library = shim_object.dlfo_link_map->l_next; library;
         library = library->l_next)
        if (defines(library, name))
            return dlsym(RTLD_NEXT, name);
    return NULL;
}

bool mp_real_is_shadowed(const char *name)
{
    for (const struct link_map *library = shim_object.dlfo_link_map->l_prev; library;
         library = library->l_prev)
        if (defines(library, name))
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

    _dl_find_object((void *)mp_real.malloc, &allocator_object);
    mp_shim_path = shim_object.dlfo_link_map->l_name;
    mp_real.library = allocator_object.dlfo_link_map->l_name;
    mp_real.is_libc = mp_is_allocator_code(mp_real_next("gnu_get_libc_version"));
    mp_real.is_sanitizer = defines(allocator_object.dlfo_link_map, "__sanitizer_print_stack_trace");
    mp_real.replaced = mp_real_is_shadowed("malloc");
}
