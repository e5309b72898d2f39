/* A module as a capture knows it. */
#ifndef MP_SYMBOLS_MODULE_FILE_H
#define MP_SYMBOLS_MODULE_FILE_H

#include "core/symbols/module.h"

struct mp_module_file {
    uint32_t id;
    char *path;
    const char *name;
    char *build_id;
    int64_t size_bytes, modified_ns;
    struct mp_module *symbols;         /* NULL if the file could not be read. See module.h on threads. */
    uint32_t first_range, range_count; /* its wrappers, in mp_control.wrapper_ranges */
    bool is_generated;                 /* a process's code that is in no file; its addresses are absolute */
};

#endif
