/* Lines and inlined calls from DWARF. Each unit and function is indexed when an address first falls in it. */
#ifndef MP_SYMBOLS_DEBUG_INFO_H
#define MP_SYMBOLS_DEBUG_INFO_H

#include "core/symbols/elf_file.h"
#include "core/symbols/module.h"

struct mp_debug_info;

/* NULL if `file`, which must outlive the result, has no DWARF that libdw can read. */
struct mp_debug_info *mp_debug_info_open(const struct mp_elf_file *file, bool debuginfod);
void mp_debug_info_free(struct mp_debug_info *info);

/* As mp_module_resolve. `symbol_name`, unless NULL, names the outermost frame. */
void mp_debug_info_resolve(struct mp_debug_info *info, uint64_t address, const char *symbol_name,
                           GArray *frames);

#endif
