/* The executables and libraries of a capture. */
#ifndef MP_ANALYSIS_MODULE_LIST_H
#define MP_ANALYSIS_MODULE_LIST_H

#include "query/analysis/sql.h"

struct mp_listed_module {
    int64_t id;
    char *path, *build_id; /* "" if there is none */
};

/* A GArray of struct mp_listed_module, executables first. Never NULL. */
GArray *mp_module_list_read(sqlite3 *db, GError **error);

/* The id of a module with that path or name, which may be a glob or lack its endings. 0 if there is none. */
int64_t mp_module_list_find(sqlite3 *db, const char *name, GError **error);

/* NULL if it has none. The caller frees it. */
char *mp_module_list_build_id(sqlite3 *db, int64_t module_id, GError **error);

#endif
