/* Finds debug information that is kept outside a binary. A file of another build is never taken. */
#ifndef MP_SYMBOLS_DEBUG_FILE_H
#define MP_SYMBOLS_DEBUG_FILE_H

#include <elfutils/libdw.h>

#include "core/symbols/elf_file.h"

/* By build id, then .gnu_debuglink, then debuginfod if allowed. NULL if there is none. */
struct mp_elf_file *mp_debug_file_find(const struct mp_elf_file *binary, bool debuginfod);

/* The file into which dwz moved what `dwarf`, read from `file`, shares with others. NULL if there is none. */
struct mp_elf_file *mp_debug_file_find_shared(const struct mp_elf_file *file, Dwarf *dwarf, bool debuginfod);

#endif
