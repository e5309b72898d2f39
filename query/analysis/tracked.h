/*
 * Where the blocks of the program's own allocators are. The stored figures of pools, frames and single zone
 * calls include them, so labelling those figures, or leaving the blocks out of them, starts here.
 */
#ifndef MP_ANALYSIS_TRACKED_H
#define MP_ANALYSIS_TRACKED_H

#include "query/analysis/scope.h"

enum mp_tracked_share { MP_TRACKED_NONE, MP_TRACKED_SOME, MP_TRACKED_ALL };

/* For mp_tracked_share_of to look up. Never NULL. */
GHashTable *mp_tracked_pools(sqlite3 *db, GError **error);
enum mp_tracked_share mp_tracked_share_of(GHashTable *tracked_pools, int64_t pool_id);

typedef struct mp_tracked_blocks mp_tracked_blocks;

/* Those of the whole capture if the scope leaves them out, and otherwise NULL, which has no blocks. */
mp_tracked_blocks *mp_tracked_blocks_left_out(const mp_scope *scope, GError **error);
void mp_tracked_blocks_free(mp_tracked_blocks *tracked);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(mp_tracked_blocks, mp_tracked_blocks_free)

/* `stored` less the blocks made directly in one call of a zone, or by a process in from_ns <= t < to_ns. */
struct mp_amount mp_zone_call_without(const mp_tracked_blocks *tracked, struct mp_amount stored,
                                      int64_t zone_id);
struct mp_amount mp_window_without(const mp_tracked_blocks *tracked, struct mp_amount stored,
                                   int64_t process_id, int64_t from_ns, int64_t to_ns);

#endif
