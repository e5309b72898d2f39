/*
 * One executable or library: its names, lines and inlined calls. Addresses are as objdump shows them.
 *
 * Threads that resolve addresses or use variables.h take turns; code.h needs a module to itself. The
 * functions marked "any thread" run beside them: a program waits for those, so they neither read DWARF nor
 * wait for it.
 */
#ifndef MP_SYMBOLS_MODULE_H
#define MP_SYMBOLS_MODULE_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "core/symbols/wrappers.h"
#include "wire/span.h"

struct mp_module;
struct mp_perf_map_file;

struct mp_symbol_options {
    bool libc_lines; /* read the DWARF of glibc too, which costs more than a short program's whole run */
    bool debuginfod; /* ask the servers in DEBUGINFOD_URLS */
};

/* Strings live as long as the module, and are valid UTF-8. */
struct mp_source_frame {
    const char *function; /* demangled; NULL without a symbol */
    const char *symbol;   /* the linker's name without @VERSION; NULL if that is `function`, or unknown */
    const char *file;     /* NULL without line information */
    int line;
    bool inlined;            /* into the next stack frame */
    bool is_runtime_helper;  /* unnamed code of libstdc++ or the like, and so a wrapper */
    uint64_t function_start; /* where `function` is NULL: from the unwind tables, or 0 */
};

/* Takes over `fd` and closes it. `path` is for finding separate debug files. NULL if it is not ELF. */
struct mp_module *mp_module_open(int fd, const char *path, const struct mp_symbol_options *options);

/*
 * The module of a build that need not be on this machine, from the best files with that build id: in
 * `debug_dirs` (folders or files, ending with NULL; may be NULL), in /usr/lib/debug, at `recorded_path`, or
 * from debuginfod. NULL if there is no such file.
 */
struct mp_module *mp_module_open_by_build_id(const char *build_id, const char *recorded_path,
                                             const char *const *debug_dirs,
                                             const struct mp_symbol_options *options);

/* The absolute paths of the files that its names have come from so far. Free them with g_strfreev. */
char **mp_module_paths(const struct mp_module *module);

/* A process's generated code, at absolute addresses. It takes over `map`, and code.h does not apply. */
struct mp_module *mp_module_open_generated(struct mp_perf_map_file *map);

void mp_module_free(struct mp_module *module);

/* Any thread. Afterwards the module's files may be written over. The first call copies them into memory. */
void mp_module_detach(struct mp_module *module);

/* Any thread. Whether it is a small plug-in, worth detaching as soon as it is loaded. */
bool mp_module_at_risk(const struct mp_module *module);

/* Any thread. The address of the function with that symbol, or 0. */
uint64_t mp_module_find_function(struct mp_module *module, const char *name);

/* Any thread. Calls `visit` for each symbol of a function, in no order. Its name may have a version. */
typedef void mp_function_visitor(void *data, const char *name, uint64_t address, uint64_t size_bytes,
                                 bool is_local);
void mp_module_each_function(struct mp_module *module, mp_function_visitor *visit, void *data);

/* Any thread. In hexadecimal, or NULL. */
const char *mp_module_build_id(const struct mp_module *module);

/*
 * Any thread. The sorted, disjoint address ranges of the functions that are allocator wrappers, as an array
 * of struct mp_span.
 */
GArray *mp_module_wrapper_ranges(struct mp_module *module, const struct mp_wrappers *wrappers);

/* Any thread. What the symbol table alone says of an address. The strings go into `texts`. */
struct mp_source_frame mp_module_resolve_quickly(struct mp_module *module, uint64_t address,
                                                 GStringChunk *texts);

/* Appends the functions at an address, innermost first, as at least one struct mp_source_frame. */
void mp_module_resolve(struct mp_module *module, uint64_t address, GArray *frames);

#endif
