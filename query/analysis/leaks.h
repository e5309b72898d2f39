/* Blocks never freed, and LeakSanitizer suppression files. */
#ifndef MP_ANALYSIS_LEAKS_H
#define MP_ANALYSIS_LEAKS_H

#include "core/store/leak_kind.h"
#include "query/analysis/scope.h"

struct mp_leak {
    enum mp_leak_kind kind;
    bool suppressed;
    int64_t pool_id, stack_id;
    int64_t bytes, blocks;
};

struct mp_leak_sum {
    int64_t bytes, blocks, sites;
};

typedef struct mp_leaks {
    GArray *rows;                            /* struct mp_leak: by kind, then largest first */
    struct mp_leak_sum kinds[MP_LEAK_KINDS]; /* without the suppressed */
    struct mp_leak_sum suppressed;
    int64_t unused_suppressions;
} mp_leaks;

/* `suppression_files` ends with NULL, or is NULL. Reachable blocks are never suppressed. */
mp_leaks *mp_leaks_find(const mp_scope *scope, char *const *suppression_files, GError **error);
void mp_leaks_free(mp_leaks *leaks);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(mp_leaks, mp_leaks_free)

/* Why blocks of the selected processes are of unknown kind, as a phrase; NULL if all were scanned. */
char *mp_leaks_unknown_reason(const mp_scope *scope, GError **error);

#endif
