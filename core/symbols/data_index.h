/* Finds a file's static variables and the definitions of its types in DWARF, which has no index of them. */
#ifndef MP_SYMBOLS_DATA_INDEX_H
#define MP_SYMBOLS_DATA_INDEX_H

#include "core/symbols/debug_info.h"

/* It goes through every unit. `info` must outlive the result. */
struct mp_data_index *mp_data_index_new(struct mp_debug_info *info);
void mp_data_index_free(struct mp_data_index *index);

/* clang may give each member of a struct a place and a symbol of its own. */
struct mp_indexed_variable {
    Dwarf_Die die;
    bool is_piece;
    uint64_t offset; /* of that piece in the whole */
};

/* The one that begins at an address, as in data_symbols.h, or NULL. */
struct mp_indexed_variable *mp_data_index_variable(const struct mp_data_index *index, uint64_t address,
                                                   bool is_thread_local);

/* The class, struct or union with that simplified name, or NULL. */
Dwarf_Die *mp_data_index_definition(struct mp_data_index *index, const char *name);

#endif
