/* The functions of an ELF symbol table by address, with one name for each. */
#ifndef MP_SYMBOLS_SYMBOL_TABLE_H
#define MP_SYMBOLS_SYMBOL_TABLE_H

#include "core/symbols/elf_file.h"
#include "core/symbols/extents.h"

struct mp_symbol_table {
    GArray *functions; /* sorted struct mp_extent, whose values are offsets into `names` */
    const char *names;
    size_t names_bytes;
    const Elf64_Sym *symbols; /* as in the file, with aliases and variables */
    guint symbol_count;
    void *joined; /* holds `symbols` and `names` if they come from two tables */
};

/*
 * Reads .symtab, or else .dynsym and the symbols in .gnu_debugdata. The table is valid as long as `file`, and
 * using it calls nothing in libelf, so any thread may.
 */
void mp_symbol_table_read(struct mp_symbol_table *table, const struct mp_elf_file *file);
void mp_symbol_table_clear(struct mp_symbol_table *table);

/* The address of the function with that symbol, or 0. */
uint64_t mp_symbol_table_find(const struct mp_symbol_table *table, const char *name);

/* The mangled name of one of the table's functions. */
static inline const char *mp_symbol_table_name(const struct mp_symbol_table *table,
                                               const struct mp_extent *function)
{
    return table->names + function->value;
}

#endif
