/* What a pool and a stack_id are called. */
#ifndef MP_ANALYSIS_SITE_NAMES_H
#define MP_ANALYSIS_SITE_NAMES_H

#include "query/analysis/sql.h"

/* As the columns of `sites`; NULL and 0 where those are NULL. */
struct mp_site_name {
    const char *pool, *function, *file, *callstack;
    int line;
    bool tracked;
};

typedef struct mp_site_names mp_site_names;

/* Never NULL. */
mp_site_names *mp_site_names_open(sqlite3 *db, GError **error);
void mp_site_names_free(mp_site_names *names);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(mp_site_names, mp_site_names_free)

/* Either id may be 0. The strings last until the next call. */
struct mp_site_name mp_site_names_get(mp_site_names *names, int64_t pool_id, int64_t stack_id,
                                      GError **error);

/* From pool ids, as GSIZE_TO_POINTER gives them, to names. */
GHashTable *mp_pool_names(sqlite3 *db, GError **error);

#endif
