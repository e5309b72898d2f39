/* The variables of an ELF symbol table, by address. */
#ifndef MP_SYMBOLS_DATA_SYMBOLS_H
#define MP_SYMBOLS_DATA_SYMBOLS_H

#include "core/symbols/symbol_table.h"

/* `table` must outlive the result. */
struct mp_data_symbols *mp_data_symbols_new(const struct mp_symbol_table *table);
void mp_data_symbols_free(struct mp_data_symbols *symbols);

/* The address of a thread-local variable is its offset in the file's storage. NULL if there is none. */
const Elf64_Sym *mp_data_symbols_at(const struct mp_data_symbols *symbols, uint64_t address,
                                    bool is_thread_local);

/* Demangled, and after its source file's if another variable has the same. Free it with g_free. */
char *mp_data_symbols_name(struct mp_data_symbols *symbols, const Elf64_Sym *symbol);

/* The address of the variable with that symbol, or 0. */
uint64_t mp_data_symbols_find(const struct mp_symbol_table *table, const char *name);

#endif
