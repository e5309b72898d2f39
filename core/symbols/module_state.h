/* What the files that implement a module share. */
#ifndef MP_SYMBOLS_MODULE_STATE_H
#define MP_SYMBOLS_MODULE_STATE_H

#include <elfutils/libdw.h>

#include "core/symbols/debug_info.h"
#include "core/symbols/symbol_table.h"

/* All but the binary is read when first needed. */
struct mp_module {
    struct mp_symbol_options options;
    struct mp_elf_file *binary;
    struct mp_elf_file *debug_file;
    struct mp_symbol_table symbols;
    const char **names; /* demangled, one for each of symbols.functions */
    GStringChunk *name_text;
    struct mp_debug_info *debug_info;
    bool debug_info_tried;
    GHashTable *imports; /* symbols by slot address */
    Dwarf_CFI *unwind_tables;
    GHashTable *frame_rules; /* by address */
};

/* False if the module can no longer be read. */
bool mp_module_read_symbols(struct mp_module *module);

const char *mp_module_name_of(struct mp_module *module, const struct mp_extent *function);

#endif
