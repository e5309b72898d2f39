#include "preload/session/dynamic.h"

#include <gnu/libc-version.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#include "preload/session/real.h"

struct dl_find_object mp_dynamic_object_at(const void *address)
{
    struct dl_find_object object;
    return _dl_find_object((void *)address, &object) == 0 ? object : (struct dl_find_object){0};
}

size_t mp_dynamic_value(const struct link_map *module, ElfW(Sxword) tag)
{
    for (const ElfW(Dyn) *entry = module->l_ld; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

const void *mp_dynamic_table(const struct link_map *module, ElfW(Sxword) tag)
{
    /* The loader relocates these in place, unless the section is read-only. */
    uintptr_t address = mp_dynamic_value(module, tag);
    return (const void *)(address && address < module->l_addr ? address + module->l_addr : address);
}

/* The range of the module's symbols that could have this name. */
static void candidates(const struct link_map *module, const char *name, uint32_t *first, uint32_t *end)
{
    const uint32_t *table = mp_dynamic_table(module, DT_GNU_HASH);
    *first = *end = 0;
    if (!table) {
        const uint32_t *old_table = mp_dynamic_table(module, DT_HASH);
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

const ElfW(Sym) * mp_dynamic_find(const struct link_map *module, const char *name, const ElfW(Sym) * previous)
{
    const ElfW(Sym) *symbols = mp_dynamic_table(module, DT_SYMTAB);
    const char *names = mp_dynamic_table(module, DT_STRTAB);
    uint32_t first, end;
    candidates(module, name, &first, &end);
    for (size_t i = previous ? (size_t)(previous - symbols) + 1 : first; i < end; i++)
        if (symbols[i].st_shndx != SHN_UNDEF && symbols[i].st_value &&
            strcmp(names + symbols[i].st_name, name) == 0)
            return &symbols[i];
    return NULL;
}

const struct link_map *mp_dynamic_first_definer(const struct link_map *module, const char *name)
{
    while (module && !mp_dynamic_find(module, name, NULL))
        module = module->l_next;
    return module;
}

struct mp_imports mp_dynamic_imports(const struct link_map *module)
{
    const ElfW(Rela) *data = mp_dynamic_table(module, DT_RELA), *calls = mp_dynamic_table(module, DT_JMPREL);
    return (struct mp_imports){
        /* The first ones name no symbol, and they are most. */
        .next = data + mp_dynamic_value(module, DT_RELACOUNT),
        .end = data + mp_dynamic_value(module, DT_RELASZ) / sizeof *data,
        .calls = calls,
        .calls_end = calls + mp_dynamic_value(module, DT_PLTRELSZ) / sizeof *calls,
        .symbols = mp_dynamic_table(module, DT_SYMTAB),
        .names = mp_dynamic_table(module, DT_STRTAB),
    };
}

const ElfW(Rela) * mp_imports_next(struct mp_imports *imports)
{
    while (imports->next < imports->end || imports->calls < imports->calls_end) {
        const ElfW(Rela) *relocation = imports->next < imports->end ? imports->next++ : imports->calls++;
        if (ELF64_R_SYM(relocation->r_info))
            return relocation;
    }
    return NULL;
}

const char *mp_imports_name(const struct mp_imports *imports, const ElfW(Rela) * relocation)
{
    const ElfW(Sym) *symbol = &imports->symbols[ELF64_R_SYM(relocation->r_info)];
    return symbol->st_name && symbol->st_shndx == SHN_UNDEF ? imports->names + symbol->st_name : NULL;
}

bool mp_dynamic_imports_any(const struct link_map *module, bool (*matches)(const char *name))
{
    struct mp_imports imports = mp_dynamic_imports(module);
    for (const ElfW(Rela) * relocation; (relocation = mp_imports_next(&imports));) {
        const char *name = mp_imports_name(&imports, relocation);
        if (name && matches(name))
            return true;
    }
    return false;
}

bool mp_dynamic_is_malloc_debug(const struct link_map *module)
{
    return strstr(module->l_name, "libc_malloc_debug.so") != NULL;
}

bool mp_dynamic_needs(const struct link_map *module, const char *name)
{
    const ElfW(Sym) *symbols = mp_dynamic_table(module, DT_SYMTAB);
    const char *names = mp_dynamic_table(module, DT_STRTAB);
    /* The second word of the newer table counts the symbols that are not in it; that of the older, all. */
    const uint32_t *table = mp_dynamic_table(module, DT_GNU_HASH);
    if (!table)
        table = mp_dynamic_table(module, DT_HASH);
    for (uint32_t i = 1; table && i < table[1]; i++)
        if (symbols[i].st_shndx == SHN_UNDEF && names[symbols[i].st_name] == *name &&
            strcmp(names + symbols[i].st_name, name) == 0)
            return true;
    return false;
}

struct mp_own_exports mp_dynamic_own_exports(void)
{
    struct dl_find_object object;
    _dl_find_object(candidates, &object);
    const struct link_map *shim = object.dlfo_link_map;
    const ElfW(Sym) *symbols = mp_dynamic_table(shim, DT_SYMTAB);
    /* The shim is linked with this table, whose second word is the number of symbols. */
    const uint32_t *table = mp_dynamic_table(shim, DT_HASH);
    return (struct mp_own_exports){shim, symbols, symbols + table[1]};
}

const char *mp_own_exports_next(struct mp_own_exports *exports, const void **function)
{
    while (exports->next < exports->end) {
        const ElfW(Sym) *symbol = exports->next++;
        *function = (const void *)(exports->shim->l_addr + symbol->st_value);
        if (symbol->st_shndx != SHN_UNDEF && symbol->st_value && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC)
            return (const char *)mp_dynamic_table(exports->shim, DT_STRTAB) + symbol->st_name;
    }
    return NULL;
}

const struct r_debug *mp_dynamic_next_namespace(const struct r_debug *loader)
{
    return loader->r_version < 2 ? NULL : (const void *)((const struct r_debug_extended *)loader)->r_next;
}

const ElfW(Phdr) * mp_dynamic_segments(const struct link_map *module, size_t *count)
{
    *count = 0;
    if (module == mp_real.loader->r_map) {
        *count = getauxval(AT_PHNUM);
        return (const void *)getauxval(AT_PHDR);
    }
    /* Linkers put the headers in a library's first page. */
    const ElfW(Ehdr) *header = mp_dynamic_object_at(module->l_ld).dlfo_map_start;
    if (!header || memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 ||
        header->e_phoff + header->e_phnum * sizeof(ElfW(Phdr)) > (size_t)getpagesize())
        return NULL;
    *count = header->e_phnum;
    return (const void *)((const char *)header + header->e_phoff);
}

static const ElfW(Phdr) * find_segment(const struct link_map *module, ElfW(Word) type, const void *address)
{
    size_t count;
    const ElfW(Phdr) *segments = mp_dynamic_segments(module, &count);
    for (const ElfW(Phdr) *segment = segments; segment < segments + count; segment++)
        if (segment->p_type == type &&
            (uintptr_t)address - module->l_addr - segment->p_vaddr < segment->p_memsz)
            return segment;
    return NULL;
}

/* Unprotects a whole segment, since single pages would stay behind as mappings of their own. */
bool mp_dynamic_overwrite(const struct link_map *module, const uintptr_t *const *words, size_t count,
                          uintptr_t value)
{
    const uintptr_t *word = words[0];
    const ElfW(Phdr) *relro = find_segment(module, PT_GNU_RELRO, word);
    const ElfW(Phdr) *segment = relro ? relro : find_segment(module, PT_LOAD, word);
    if (!segment)
        return false;
    uintptr_t page_mask = -(uintptr_t)getpagesize();
    uintptr_t start = (module->l_addr + segment->p_vaddr) & page_mask;
    /* The loader leaves writable the last part of a page that it protects after relocation. */
    uintptr_t end =
        (module->l_addr + segment->p_vaddr + segment->p_memsz) & (relro ? page_mask : UINTPTR_MAX);
    bool is_protected = relro ? (uintptr_t)word < end : !(segment->p_flags & PF_W);
    int protection = PROT_READ | (segment->p_flags & PF_X ? PROT_EXEC : 0);
    if (is_protected && mprotect((void *)start, end - start, protection | PROT_WRITE) != 0)
        return false;
    for (size_t i = 0; i < count; i++)
        __atomic_store_n((uintptr_t *)words[i], value, __ATOMIC_RELEASE);
    if (is_protected)
        mprotect((void *)start, end - start, protection);
    return true;
}

const struct link_map *mp_dynamic_c_library(void)
{
    return mp_dynamic_object_at(gnu_get_libc_version()).dlfo_link_map;
}
