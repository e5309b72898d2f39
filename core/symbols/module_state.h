/* What the files that implement a module share. */
#ifndef MP_SYMBOLS_MODULE_STATE_H
#define MP_SYMBOLS_MODULE_STATE_H

#include <elfutils/libdw.h>

#include "core/symbols/data_index.h"
#include "core/symbols/data_symbols.h"
#include "core/symbols/debug_info.h"
#include "core/symbols/names.h"
#include "core/symbols/symbol_table.h"

struct mp_module {
    struct mp_symbol_options options;
    struct mp_debug_search search;
    struct mp_elf_file *binary;         /* a debug file stands in for one that is absent */
    struct mp_perf_map_file *generated; /* in place of `binary` */
    bool at_risk;

    /* Filled once, by the thread that first needs them, and then only read. */
    GMutex filling;
    bool files_found;
    struct mp_elf_file *debug_file;
    GPtrArray *packages;
    struct mp_symbol_table local_symbols;

    /* Each is filled when first needed. */
    GMutex reading; /* also covers libdw, which is not thread-safe */
    const struct mp_symbol_table *symbols;
    struct mp_elf_file *downloaded;
    struct mp_symbol_table downloaded_symbols;
    struct mp_function_name *names; /* one for each of symbols->functions */
    struct {
        bool known, ada, fortran;
    } runtimes; /* that its symbols mention */
    GStringChunk *name_text;
    struct mp_debug_info *debug_info;
    bool debug_info_tried;
    struct mp_data_symbols *data_symbols;
    struct mp_data_index *data_index;
    const Elf_Data *go_table;
    uint64_t go_text_start;
    GHashTable *imports; /* symbols by slot address */
    Dwarf_CFI *unwind_tables;
    GHashTable *caller_steps; /* by address */
};

/* Sets `symbols`. False if the module can no longer be read. */
bool mp_module_read_symbols(struct mp_module *module);

/* After mp_module_read_symbols. NULL if it has none, or it is not worth reading. */
struct mp_debug_info *mp_module_debug_info(struct mp_module *module);

/* The file that has the DWARF, if any has. */
struct mp_elf_file *mp_module_dwarf_file(const struct mp_module *module);

const struct mp_function_name *mp_module_name_of(struct mp_module *module, const struct mp_extent *function);

#endif
