/* Finds the binaries and source that a capture names: in the capture itself, or on this machine. */
#ifndef MP_ANNOTATE_FILES_H
#define MP_ANNOTATE_FILES_H

#include "core/symbols/code.h"
#include "query/analysis/sql.h"

typedef struct mp_binary {
    int64_t module_id;
    char *path;               /* as recorded */
    int64_t modified_ns;      /* as recorded */
    struct mp_module *module; /* NULL unless it is the recorded build */
    char *absence;            /* why it is NULL */
    bool embedded;
} mp_binary;

/* NULL only if the capture has no such module. */
mp_binary *mp_binary_open(sqlite3 *db, int64_t module_id, const char *const *path_maps, GError **error);
void mp_binary_free(mp_binary *binary);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(mp_binary, mp_binary_free)

struct mp_source_text {
    GBytes *text;
    int64_t modified_ns;
    bool embedded;
};

/*
 * A capture may be someone else's, so its word alone opens no local file. One is read only if `vouched` (a
 * binary on this machine names it), or if a path map leads to it.
 */
bool mp_source_text_open(sqlite3 *db, const char *path, bool vouched, const char *const *path_maps,
                         struct mp_source_text *source, GError **error);

bool mp_path_maps_check(const char *const *path_maps, GError **error);

#endif
