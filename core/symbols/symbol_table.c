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
static void merge_aliases(struct mp_symbol_table *table)
{
    const Elf64_Sym *symbols = table->symbols;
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

static bool is_function(const struct mp_symbol_table *table, const Elf64_Sym *symbol)
{
    int type = ELF64_ST_TYPE(symbol->st_info);
    return (type == STT_FUNC || type == STT_GNU_IFUNC) && symbol->st_shndx != SHN_UNDEF &&
           symbol->st_name > 0 && symbol->st_name < table->names_bytes;
}

static void list_functions(struct mp_symbol_table *table)
{
    struct mp_extent *found =
        (struct mp_extent *)g_array_set_size(table->functions, table->symbol_count)->data;
    guint count = 0;
    for (guint i = 0; i < table->symbol_count; i++) {
        const Elf64_Sym *symbol = &table->symbols[i];
        if (is_function(table, symbol))
            found[count++] =
                (struct mp_extent){symbol->st_value, (uint32_t)MIN(symbol->st_size, UINT32_MAX), i};
    }
    g_array_set_size(table->functions, count);
}

static bool is_string_table(const Elf_Data *data)
{
    return data && data->d_buf && data->d_size > 0 && ((const char *)data->d_buf)[data->d_size - 1] == '\0';
}

static bool find_symbols(struct mp_symbol_table *table, const struct mp_elf_file *file, GElf_Word type)
{
    Elf_Scn *section = mp_elf_file_section(file, type);
    GElf_Shdr header;
    if (!gelf_getshdr(section, &header))
        return false;
    const Elf_Data *symbols = elf_getdata(section, NULL);
    const Elf_Data *names = elf_getdata(elf_getscn(file->elf, header.sh_link), NULL);
    if (!symbols || !symbols->d_buf || symbols->d_type != ELF_T_SYM || !is_string_table(names))
        return false;
    table->symbols = symbols->d_buf;
    table->symbol_count = (guint)(symbols->d_size / sizeof(Elf64_Sym));
    table->names = names->d_buf;
    table->names_bytes = names->d_size;
    return true;
}

static void join(struct mp_symbol_table *table, const struct mp_symbol_table *more)
{
    guint count = table->symbol_count + more->symbol_count;
    Elf64_Sym *symbols = g_malloc(count * sizeof *symbols + table->names_bytes + more->names_bytes);
    char *names = (char *)(symbols + count);
    memcpy(symbols, more->symbols, more->symbol_count * sizeof *symbols);
    memcpy(names, more->names, more->names_bytes);
    if (table->names)
        memcpy(names + more->names_bytes, table->names, table->names_bytes);
    for (guint i = 0; i < table->symbol_count; i++) {
        symbols[more->symbol_count + i] = table->symbols[i];
        symbols[more->symbol_count + i].st_name += (Elf64_Word)more->names_bytes;
    }
    table->symbols = table->joined = symbols;
    table->symbol_count = count;
    table->names = names;
    table->names_bytes += more->names_bytes;
}

/* .gnu_debugdata leaves out what .dynsym has. */
static bool add_debugdata(struct mp_symbol_table *table, const struct mp_elf_file *file)
{
    struct mp_elf_file *inner = mp_elf_file_unpack_debugdata(file);
    struct mp_symbol_table more = {0};
    bool found = inner && find_symbols(&more, inner, SHT_SYMTAB);
    if (found)
        join(table, &more);
    mp_elf_file_free(inner);
    return found;
}

void mp_symbol_table_read(struct mp_symbol_table *table, const struct mp_elf_file *file)
{
    *table = (struct mp_symbol_table){.functions = g_array_new(FALSE, FALSE, sizeof(struct mp_extent))};
    bool full = find_symbols(table, file, SHT_SYMTAB);
    if (!full) {
        find_symbols(table, file, SHT_DYNSYM);
        full = add_debugdata(table, file);
    }
    list_functions(table);
    mp_extents_sort(table->functions);
    merge_aliases(table);

    struct mp_extent *functions = (struct mp_extent *)table->functions->data;
    for (guint i = 0, count = table->functions->len; i < count; i++) {
        const Elf64_Sym *symbol = &table->symbols[functions[i].value];
        if (functions[i].size == 0 && full)
            functions[i].size =
                size_up_to(file->elf, symbol, i + 1 < count ? functions[i + 1].start : UINT64_MAX);
        functions[i].value = symbol->st_name;
    }
}

void mp_symbol_table_clear(struct mp_symbol_table *table)
{
    g_clear_pointer(&table->functions, g_array_unref);
    g_clear_pointer(&table->joined, g_free);
}

uint64_t mp_symbol_table_find(const struct mp_symbol_table *table, const char *name)
{
    size_t length = strlen(name);
    for (guint i = 0; i < table->symbol_count; i++) {
        const Elf64_Sym *symbol = &table->symbols[i];
        if (!is_function(table, symbol))
            continue;
        const char *found = table->names + symbol->st_name;
        if (*found == *name && strncmp(found, name, length) == 0 && (!found[length] || found[length] == '@'))
            return symbol->st_value;
    }
    return 0;
}
