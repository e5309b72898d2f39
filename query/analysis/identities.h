/*
 * Narrowing a scope to one row of an earlier answer. A name would not do: criteria take it as a pattern, and
 * other rows may share it.
 */
#ifndef MP_ANALYSIS_IDENTITIES_H
#define MP_ANALYSIS_IDENTITIES_H

#include "query/analysis/scope.h"

/*
 * A row of the zone tree: on the scope's threads, the nodes with the same zone and chain of parents as this
 * one. With `takes_inner`, those inside them too.
 */
void mp_scope_keep_zone_node(mp_scope *scope, int64_t node_id, bool takes_inner, GError **error);

/*
 * The zones that start in the window on the track with that fibers.id, or with 0 on no fiber's. Other fibers
 * run in between on the same threads.
 */
void mp_scope_keep_track(mp_scope *scope, int64_t fiber_id, GError **error);

/* All that the holder with this key retains. */
void mp_scope_keep_holder(mp_scope *scope, int64_t key);

/* A row of mp_type_list, which has neither for the blocks of unknown type. */
void mp_scope_keep_type(mp_scope *scope, const char *type, const char *evidence);

#endif
