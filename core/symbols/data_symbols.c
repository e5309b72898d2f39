#include "core/symbols/data_symbols.h"

#include <string.h>

#include "core/symbols/names.h"

struct mp_data_symbols {
    const struct mp_symbol_table *table;
    GArray *extents[2]; /* whose values are indexes of symbols; the second has the thread-local ones */
    GHashTable *counts; /* of the variables with each name, less its suffix */
};

static bool is_variable(const struct mp_symbol_table *table, const Elf64_Sym *symbol)
{
    int type = ELF64_ST_TYPE(symbol->st_info);
    return (type == STT_OBJECT || type == STT_TLS) && symbol->st_shndx != SHN_UNDEF && symbol->st_size &&
           symbol->st_name > 0 && symbol->st_name < table->names_bytes;
}

static guint hash_name(const void *name)
{
    guint hash = 0;
    for (int i = mp_name_symbol_length(name); i-- > 0;)
        hash = hash * 33 + ((const guchar *)name)[i];
    return hash;
}

static gboolean same_name(const void *a, const void *b)
{
    int length = mp_name_symbol_length(a);
    return length == mp_name_symbol_length(b) && memcmp(a, b, length) == 0;
}

static guint count_of(const struct mp_data_symbols *symbols, const char *name)
{
    return GPOINTER_TO_UINT(g_hash_table_lookup(symbols->counts, name));
}

struct mp_data_symbols *mp_data_symbols_new(const struct mp_symbol_table *table)
{
    struct mp_data_symbols *symbols = g_new(struct mp_data_symbols, 1);
    *symbols = (struct mp_data_symbols){table,
                                        {g_array_new(false, false, sizeof(struct mp_extent)),
                                         g_array_new(false, false, sizeof(struct mp_extent))},
                                        g_hash_table_new(hash_name, same_name)};
    for (guint i = 0; i < table->symbol_count; i++) {
        const Elf64_Sym *symbol = &table->symbols[i];
        if (!is_variable(table, symbol))
            continue;
        mp_extents_add(symbols->extents[ELF64_ST_TYPE(symbol->st_info) == STT_TLS], symbol->st_value,
                       symbol->st_value + symbol->st_size, i);
        const char *name = table->names + symbol->st_name;
        g_hash_table_insert(symbols->counts, (char *)name, GUINT_TO_POINTER(count_of(symbols, name) + 1));
    }
    mp_extents_sort(symbols->extents[0]);
    mp_extents_sort(symbols->extents[1]);
    return symbols;
}

void mp_data_symbols_free(struct mp_data_symbols *symbols)
{
    g_array_unref(symbols->extents[0]);
    g_array_unref(symbols->extents[1]);
    g_hash_table_unref(symbols->counts);
    g_free(symbols);
}

const Elf64_Sym *mp_data_symbols_at(const struct mp_data_symbols *symbols, uint64_t address,
                                    bool is_thread_local)
{
    const struct mp_extent *extent = mp_extents_find(symbols->extents[is_thread_local], address);
    return extent ? &symbols->table->symbols[extent->value] : NULL;
}

/* A source file's local symbols follow its name. */
static const char *source_of(const struct mp_symbol_table *table, const Elf64_Sym *symbol)
{
    while (symbol > table->symbols && ELF64_ST_BIND(symbol->st_info) == STB_LOCAL &&
           ELF64_ST_TYPE(symbol->st_info) != STT_FILE)
        symbol--;
    bool found = ELF64_ST_TYPE(symbol->st_info) == STT_FILE && symbol->st_name < table->names_bytes;
    return found ? table->names + symbol->st_name : "";
}

char *mp_data_symbols_name(struct mp_data_symbols *symbols, const Elf64_Sym *symbol)
{
    const char *raw = symbols->table->names + symbol->st_name;
    g_autofree char *demangled = mp_name_from_symbol(raw);
    g_autoptr(GString) name = g_string_new(demangled);
    g_string_replace(name, "(anonymous namespace)::", "", 0);
    /* Rust's thread_local! puts the variable in a closure. */
    const char *closure = mp_name_is_rust_symbol(raw) ? strstr(name->str, "::{") : NULL;
    if (closure)
        g_string_truncate(name, closure - name->str);
    const char *source = count_of(symbols, raw) > 1 ? source_of(symbols->table, symbol) : "";
    if (*source) {
        g_string_append(name, raw + mp_name_symbol_length(raw));
        g_string_prepend(g_string_prepend_c(name, ':'), source);
    }
    return g_utf8_make_valid(name->str, -1);
}

uint64_t mp_data_symbols_find(const struct mp_symbol_table *table, const char *name)
{
    for (const Elf64_Sym *symbol = table->symbols; symbol != table->symbols + table->symbol_count; symbol++)
        if (is_variable(table, symbol) && table->names[symbol->st_name] == *name &&
            same_name(table->names + symbol->st_name, name))
            return symbol->st_value;
    return 0;
}
