/* What the program itself mapped. A scope that chooses pools, threads or zones has no mappings. */
#ifndef MP_ANALYSIS_MAPPING_LIST_H
#define MP_ANALYSIS_MAPPING_LIST_H

#include "query/analysis/scope.h"

/* A row of the view `mappings`. Kinds are interned strings. */
struct mp_mapping_total {
    int64_t pid, stack_id;
    const char *kind;
    int64_t peak_resident_bytes, resident_bytes; /* -1 if it was not measured */
    int64_t peak_bytes, live_bytes, total_count;
};

/*
 * A GArray of those, the most resident first; never NULL. The window plays no part. Where --function or a
 * regrouping splits or joins the sites that were recorded, the peaks of several whole stacks are estimates.
 */
GArray *mp_mapping_totals(const mp_scope *scope, GError **error);

struct mp_mapped_change {
    int64_t stack_id, callers_id;
    const char *kind;
    int64_t time_ns;
    int64_t bytes, resident_bytes; /* negative for an unmapping, and for the end of a process */
};

/* A GArray of those before `end_ns`, by stack, kind and time; never NULL. The window plays no part. */
GArray *mp_mapping_changes(const mp_scope *scope, int64_t end_ns, GError **error);

/* Appends " AND ..." for the chosen rows of mapping_totals. */
void mp_where_mappings(GString *sql, const mp_scope *scope);

#endif
