/* One executable or library: its names, lines and inlined calls. Addresses are as objdump shows them. */
#ifndef MP_SYMBOLS_MODULE_H
#define MP_SYMBOLS_MODULE_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "core/symbols/wrappers.h"

struct mp_module;

struct mp_symbol_options {
    bool libc_lines; /* read the DWARF of glibc too, which costs more than a short program's whole run */
    bool debuginfod; /* ask the servers in DEBUGINFOD_URLS */
};

/* Strings live as long as the module, and are valid UTF-8. */
struct mp_source_frame {
    const char *function; /* demangled; NULL without a symbol */
    const char *file;     /* NULL without line information */
    int line;
    bool inlined; /* into the next frame */
};

/* Takes over `fd` and closes it. `path` is for finding separate debug files. NULL if it is not ELF. */
struct mp_module *mp_module_open(int fd, const char *path, const struct mp_symbol_options *options);
void mp_module_free(struct mp_module *module);

/* In hexadecimal, or NULL. */
const char *mp_module_build_id(const struct mp_module *module);

/*
 * The sorted, disjoint address ranges of the functions that are allocator wrappers, as an array of
 * struct mp_address_range. It reads symbol tables only, since the program waits for the answer.
 */
struct mp_address_range {
    uint64_t start, end;
};
GArray *mp_module_wrapper_ranges(struct mp_module *module, const struct mp_wrappers *wrappers);

/*
 * Appends to `frames` (of struct mp_source_frame) the functions at an address, innermost first: at least one.
 * A module is used by one thread at a time; different modules may be used at once.
 */
void mp_module_resolve(struct mp_module *module, uint64_t address, GArray *frames);

#endif
