/* A snapshot's blocks by type, and how they differ from an earlier one's. */
#ifndef MP_ANALYSIS_TYPE_LIST_H
#define MP_ANALYSIS_TYPE_LIST_H

#include "query/analysis/snapshots.h"

struct mp_type_entry {
    char *type;     /* NULL for the blocks whose type is not known */
    char *evidence; /* how it is known, as in the view `types`; NULL with `type` */
    struct mp_amount amount, before;
    int64_t retained_bytes; /* -1 where filters leave out some blocks */
};

/*
 * A GArray of struct mp_type_entry, never NULL: the sums over all chosen processes, largest first. When
 * snapshots are compared, it has those that changed, the most grown first.
 */
GArray *mp_type_list(const mp_scope *scope, const mp_snapshot_choice *choice, GError **error);

#endif
