/* Lines and inlined calls from DWARF. Each unit and function is indexed when an address first falls in it. */
#ifndef MP_SYMBOLS_DEBUG_INFO_H
#define MP_SYMBOLS_DEBUG_INFO_H

#include "core/symbols/debug_file.h"
#include "core/symbols/module.h"

struct mp_debug_info;

/* NULL if `file` has no DWARF that libdw can read. It and its .dwp `packages` must outlive the result. */
struct mp_debug_info *mp_debug_info_open(struct mp_elf_file *file, const GPtrArray *packages,
                                         const struct mp_debug_search *search);
/* The file into which dwz moved a part of it, or NULL. */
const struct mp_elf_file *mp_debug_info_shared_file(const struct mp_debug_info *info);

void mp_debug_info_free(struct mp_debug_info *info);

/* The roots of all units, also of those that have only data or types, as an array of Dwarf_Die. */
GArray *mp_debug_info_units(struct mp_debug_info *info);

struct mp_die_names *mp_debug_info_names(const struct mp_debug_info *info);

/* The function at an address and then the calls inlined there, outermost first, as an array of Dwarf_Die. */
GArray *mp_debug_info_scopes(struct mp_debug_info *info, uint64_t address);

/*
 * Appends the inlined calls at an address to `inlined`, innermost first. `outer`, the function around them,
 * comes with what the symbol table knows, and is completed.
 */
void mp_debug_info_resolve(struct mp_debug_info *info, uint64_t address, struct mp_source_frame *outer,
                           GArray *inlined);

#endif
