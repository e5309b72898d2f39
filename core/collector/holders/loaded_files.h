/* The executable and the libraries of a frozen process, and where each thread has their thread-local
 * variables. */
#ifndef MP_HOLDERS_LOADED_FILES_H
#define MP_HOLDERS_LOADED_FILES_H

#include "core/collector/intake/modules.h"
#include "core/collector/memory/layout.h"
#include "core/store/store.h"

struct mp_loaded_file {
    struct mp_span span;
    uint64_t bias;
    const char *name;                    /* without its folder */
    struct mp_module *symbols;           /* after mp_loaded_files_open; may be NULL */
    const struct mp_module_file *module; /* likewise */
    bool is_open;
    bool has_nameless_roots; /* a path has an address in it */
};

enum { MP_FILE_FILTER_SHIFT = 20, MP_FILE_FILTER_SIZE = 1 << 14 };

struct mp_loaded_files {
    mp_layout *layout;
    struct mp_modules *modules;
    pid_t pid;
    GArray *list; /* in order of address */
    bool filter[MP_FILE_FILTER_SIZE];
};

void mp_loaded_files_init(struct mp_loaded_files *files, mp_layout *layout, struct mp_modules *modules,
                          pid_t pid);
void mp_loaded_files_destroy(struct mp_loaded_files *files);

/* Quick, and false for most addresses outside them. */
static inline bool mp_loaded_files_may_have(const struct mp_loaded_files *files, uint64_t address)
{
    return files->filter[(address >> MP_FILE_FILTER_SHIFT) % MP_FILE_FILTER_SIZE];
}

/* Both are NULL if none is there. A file that has been deleted can be opened only while the process lives. */
struct mp_loaded_file *mp_loaded_files_at(const struct mp_loaded_files *files, uint64_t address);
struct mp_loaded_file *mp_loaded_files_open(const struct mp_loaded_files *files, uint64_t address);

/* Notes the builds of those that have nameless roots, for `memprof symbolize`. */
void mp_loaded_files_write(const struct mp_loaded_files *files, struct mp_store *store, int64_t snapshot_id);

/* Where one thread has one file's thread-local variables. */
struct mp_thread_storage {
    uint64_t start;
    uint32_t thread; /* as in struct mp_root_edge */
    const struct mp_loaded_file *file;
};

/* An array of those in order of address, for an array of struct mp_root_thread. It reads the process. */
GArray *mp_loaded_files_find_storage(const struct mp_loaded_files *files, const GArray *threads);

#endif
