#include "core/symbols/symbol_table.h"

#include <string.h>

/* Among aliases the lowest rank is what the programmer wrote: strdup, not __strdup or __GI___strdup. */
static size_t alias_rank(const Elf64_Sym *symbol, const char *names)
{
    const char *name = names + symbol->st_name;
    const char *version = strchrnul(name, '@');
    bool local = ELF64_ST_BIND(symbol->st_info) == STB_LOCAL;
    bool obsolete = version[0] && version[1] != '@';
    size_t underscores = 0;
    while (name[underscores] == '_' && underscores < UINT8_MAX)
        underscores++;
    size_t rank = ((size_t)local << 1 | obsolete) << 8 | underscores;
    return rank << 32 | (size_t)(version - name);
}

/* Until the table is finished, each function's value is its index in `symbols`. */
static void merge_aliases(struct mp_symbol_table *table, const Elf64_Sym *symbols)
{
    struct mp_extent *functions = (struct mp_extent *)table->functions->data;
    guint kept = 0;
    for (guint i = 0; i < table->functions->len; i++) {
        if (kept == 0 || functions[kept - 1].start != functions[i].start) {
            functions[kept++] = functions[i];
            continue;
        }
        struct mp_extent *best = &functions[kept - 1];
        best->size = MAX(best->size, functions[i].size);
        if (alias_rank(&symbols[functions[i].value], table->names) <
            alias_rank(&symbols[best->value], table->names))
            best->value = functions[i].value;
    }
    g_array_set_size(table->functions, kept);
}

/* Start-up code has no sizes. In a full table, such a function reaches to the next one. */
static uint32_t size_up_to(Elf *elf, const Elf64_Sym *symbol, uint64_t next_start)
{
    GElf_Shdr section;
    if (!gelf_getshdr(elf_getscn(elf, symbol->st_shndx), &section))
        return 0;
    uint64_t end = MIN(section.sh_addr + section.sh_size, next_start);
    return end > symbol->st_value ? (uint32_t)(end - symbol->st_value) : 0;
}

static void list_functions(GArray *functions, const Elf_Data *symbols, size_t names_bytes)
{
    const Elf64_Sym *symbol = symbols->d_buf;
    guint symbol_count = (guint)(symbols->d_size / sizeof *symbol), count = 0;
    struct mp_extent *found = (struct mp_extent *)g_array_set_size(functions, symbol_count)->data;
    for (guint i = 0; i < symbol_count; i++, symbol++) {
        int type = ELF64_ST_TYPE(symbol->st_info);
        if ((type == STT_FUNC || type == STT_GNU_IFUNC) && symbol->st_shndx != SHN_UNDEF &&
            symbol->st_name > 0 && symbol->st_name < names_bytes)
            found[count++] =
                (struct mp_extent){symbol->st_value, (uint32_t)MIN(symbol->st_size, UINT32_MAX), i};
    }
    g_array_set_size(functions, count);
}

static bool is_string_table(const Elf_Data *data)
{
    return data && data->d_buf && data->d_size > 0 && ((const char *)data->d_buf)[data->d_size - 1] == '\0';
}

void mp_symbol_table_read(struct mp_symbol_table *table, const struct mp_elf_file *file)
{
    table->functions = g_array_new(FALSE, FALSE, sizeof(struct mp_extent));
    Elf_Scn *section = mp_elf_file_section(file, SHT_SYMTAB);
    if (!section)
        section = mp_elf_file_section(file, SHT_DYNSYM);
    GElf_Shdr header;
    if (!section || !gelf_getshdr(section, &header))
        return;
    const Elf_Data *symbols = elf_getdata(section, NULL);
    const Elf_Data *names = elf_getdata(elf_getscn(file->elf, header.sh_link), NULL);
    if (!symbols || !symbols->d_buf || symbols->d_type != ELF_T_SYM || !is_string_table(names))
        return;
    table->names = names->d_buf;
    list_functions(table->functions, symbols, names->d_size);
    mp_extents_sort(table->functions);
    merge_aliases(table, symbols->d_buf);

    struct mp_extent *functions = (struct mp_extent *)table->functions->data;
    for (guint i = 0, count = table->functions->len; i < count; i++) {
        const Elf64_Sym *symbol = (const Elf64_Sym *)symbols->d_buf + functions[i].value;
        if (functions[i].size == 0 && header.sh_type == SHT_SYMTAB)
            functions[i].size =
                size_up_to(file->elf, symbol, i + 1 < count ? functions[i + 1].start : UINT64_MAX);
        functions[i].value = symbol->st_name;
    }
}

void mp_symbol_table_clear(struct mp_symbol_table *table)
{
    g_clear_pointer(&table->functions, g_array_unref);
}
