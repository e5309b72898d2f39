/* Finds debug information that is kept outside a binary. A file of another build is never taken. */
#ifndef MP_SYMBOLS_DEBUG_FILE_H
#define MP_SYMBOLS_DEBUG_FILE_H

#include <elfutils/libdw.h>

#include "core/symbols/elf_file.h"

/* On this machine, by build id and then by .gnu_debuglink. NULL if there is none. */
struct mp_elf_file *mp_debug_file_find(const struct mp_elf_file *binary);

/* From the servers in DEBUGINFOD_URLS. NULL if none has it. */
struct mp_elf_file *mp_debug_file_download(const char *build_id);

/* Where to look besides /usr/lib/debug. */
struct mp_debug_search {
    char *path;  /* of the binary, when it was recorded */
    char **dirs; /* folders and files; may be NULL */
    bool debuginfod;
};

/* Every file of that build on this machine, stripped or not, as struct mp_elf_file. The array owns them. */
GPtrArray *mp_debug_file_find_all(const char *build_id, const struct mp_debug_search *search);

/* The file into which dwz moved what `dwarf`, read from `file`, shares with others. NULL if there is none. */
struct mp_elf_file *mp_debug_file_find_shared(const struct mp_elf_file *file, Dwarf *dwarf,
                                              const struct mp_debug_search *search);

/* The .dwp files that may belong to the DWARF in `file`. The array owns them. */
GPtrArray *mp_debug_file_find_packages(const struct mp_elf_file *file, const struct mp_debug_search *search);

#endif
