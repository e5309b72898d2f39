#include "core/symbols/symbol_table.h"

#include <string.h>

const char *mp_symbol_table_name(const struct mp_symbol_table *table, const struct mp_extent *function)
{
    GElf_Sym symbol;
    gelf_getsym(table->symbols, (int)function->value, &symbol);
    return (const char *)table->names->d_buf + symbol.st_name;
}

/* Among aliases the lowest rank is what the programmer wrote: strdup, not __strdup or __GI___strdup. */
static size_t alias_rank(const struct mp_symbol_table *table, const struct mp_extent *function)
{
    GElf_Sym symbol;
    gelf_getsym(table->symbols, (int)function->value, &symbol);
    const char *name = mp_symbol_table_name(table, function);
    const char *version = strchrnul(name, '@');
    bool local = GELF_ST_BIND(symbol.st_info) == STB_LOCAL;
    bool obsolete = version[0] && version[1] != '@';
    size_t rank = (size_t)local << 1 | obsolete;
    rank = rank << 8 | MIN(strspn(name, "_"), UINT8_MAX);
    return rank << 32 | (size_t)(version - name);
}

static void merge_aliases(struct mp_symbol_table *table)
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
        if (alias_rank(table, &functions[i]) < alias_rank(table, best))
            best->value = functions[i].value;
    }
    g_array_set_size(table->functions, kept);
}

/* Start-up code has no sizes. In a full table, such a function reaches to the next one. */
static void fill_in_sizes(struct mp_symbol_table *table, Elf *elf)
{
    struct mp_extent *functions = (struct mp_extent *)table->functions->data;
    for (guint i = 0; i < table->functions->len; i++) {
        GElf_Sym symbol;
        GElf_Shdr section;
        if (functions[i].size > 0 || !gelf_getsym(table->symbols, (int)functions[i].value, &symbol) ||
            !gelf_getshdr(elf_getscn(elf, symbol.st_shndx), &section))
            continue;
        uint64_t end = section.sh_addr + section.sh_size;
        if (i + 1 < table->functions->len)
            end = MIN(end, functions[i + 1].start);
        if (end > functions[i].start)
            functions[i].size = (uint32_t)(end - functions[i].start);
    }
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
    table->symbols = elf_getdata(section, NULL);
    table->names = elf_getdata(elf_getscn(file->elf, header.sh_link), NULL);
    if (!is_string_table(table->names))
        return;

    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(table->symbols, i, &symbol); i++) {
        int type = GELF_ST_TYPE(symbol.st_info);
        if ((type == STT_FUNC || type == STT_GNU_IFUNC) && symbol.st_shndx != SHN_UNDEF &&
            symbol.st_name > 0 && symbol.st_name < table->names->d_size)
            mp_extents_add(table->functions, symbol.st_value, symbol.st_value + symbol.st_size, i);
    }
    mp_extents_sort(table->functions);
    merge_aliases(table);
    if (header.sh_type == SHT_SYMTAB)
        fill_in_sizes(table, file->elf);
}

void mp_symbol_table_clear(struct mp_symbol_table *table)
{
    g_clear_pointer(&table->functions, g_array_unref);
}
