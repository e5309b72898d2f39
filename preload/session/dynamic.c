#include "preload/session/dynamic.h"

#include <string.h>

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
        if (symbols[i].st_shndx != SHN_UNDEF && strcmp(names + symbols[i].st_name, name) == 0)
            return &symbols[i];
    return NULL;
}

const struct link_map *mp_dynamic_first_definer(const struct link_map *module, const char *name)
{
    while (module && !mp_dynamic_find(module, name, NULL))
        module = module->l_next;
    return module;
}

/* Nothing gives the length of the symbol table, but every import has a relocation. */
bool mp_dynamic_imports_any(const struct link_map *module, bool (*matches)(const char *name))
{
    static const ElfW(Sxword) tags[][2] = {{DT_JMPREL, DT_PLTRELSZ}, {DT_RELA, DT_RELASZ}};
    const ElfW(Sym) *symbols = mp_dynamic_table(module, DT_SYMTAB);
    const char *names = mp_dynamic_table(module, DT_STRTAB);
    for (size_t table = 0; table < sizeof tags / sizeof *tags; table++) {
        const ElfW(Rela) *relocations = mp_dynamic_table(module, tags[table][0]);
        size_t count = mp_dynamic_value(module, tags[table][1]) / sizeof *relocations;
        for (size_t i = 0; i < count; i++) {
            const ElfW(Sym) *symbol = &symbols[ELF64_R_SYM(relocations[i].r_info)];
            if (symbol->st_name && symbol->st_shndx == SHN_UNDEF && matches(names + symbol->st_name))
                return true;
        }
    }
    return false;
}
