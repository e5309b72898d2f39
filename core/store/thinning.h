/*
 * Moves capture_info.dropped_before_ns forward and deletes the single events that had ended by then. Whatever
 * was live or under way at that time, or came later, stays. Errors are left in `statements`.
 */
#ifndef MP_STORE_THINNING_H
#define MP_STORE_THINNING_H

#include "core/store/statements.h"

struct mp_thinning;

struct mp_thinning *mp_thinning_new(struct mp_statements *statements);
void mp_thinning_free(struct mp_thinning *thinning);

int64_t mp_thinning_horizon_ns(const struct mp_thinning *thinning);

/* The time never goes back. The graph of the latest snapshot stays if it has at most `graph_bytes`. */
void mp_thinning_drop_before(struct mp_thinning *thinning, int64_t time_ns, uint64_t graph_bytes);

/*
 * Gives the blocks that stayed other threads and accounts; those tables map an id to its new one. The blocks
 * that `gone_processes` left are dropped, and a problem says so.
 */
void mp_thinning_rewrite(struct mp_thinning *thinning, GHashTable *threads, GHashTable *accounts,
                         GHashTable *gone_processes);

/* What the blocks that outlived the horizon take. */
uint64_t mp_thinning_kept_bytes(struct mp_thinning *thinning);

/* Drops the blocks that folded processes left. */
void mp_thinning_drop_leftovers(struct mp_thinning *thinning);

#endif
