/*
 * Writes a capture. One thread calls these functions; a thread of the store's own packs and commits. Neither
 * waits for a client of the file: while one is in the way, what is queued goes to a backlog on disk.
 */
#ifndef MP_STORE_STORE_H
#define MP_STORE_STORE_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "core/store/claim.h"
#include "core/store/limits.h"
#include "core/store/rows.h"
#include "core/store/schema/record.h"

struct mp_store;

/*
 * Creates the capture, private to the user and with the schema in place, and holds an exclusive flock on it
 * until mp_store_finish. mp_claim_destination says what becomes of a file that is there.
 */
struct mp_store *mp_store_create(struct mp_destination *destination, struct mp_store_limits limits,
                                 GError **error);

/*
 * Empty batches to fill, reused once written. Taking one waits while the writer is far behind. A batch is
 * given back by its mp_store_put_*, even when empty, and may not be touched after that. The store frees
 * those that are still out when it is closed.
 */
struct mp_event_batch *mp_store_take_events(struct mp_store *store);
void mp_store_put_events(struct mp_store *store, struct mp_event_batch *batch);
struct mp_zone_batch *mp_store_take_zones(struct mp_store *store);
void mp_store_put_zones(struct mp_store *store, struct mp_zone_batch *batch);

/*
 * For other threads: a store that takes only records, and gathers them in memory. mp_store_add_draft queues
 * them and frees the draft.
 */
struct mp_store *mp_store_new_draft(void);
void mp_store_add_draft(struct mp_store *store, struct mp_store *draft);

/* Makes everything queued so far visible to readers, as one transaction. */
void mp_store_commit(struct mp_store *store);

/* The same, for commits that come every few milliseconds: their events still share chunks. */
void mp_store_commit_briefly(struct mp_store *store);

uint64_t mp_store_record_count(const struct mp_store *store);
uint64_t mp_store_commit_count(const struct mp_store *store);

/* Whether readers can see that many commits, or a client's lock or a failure makes it useless to wait. */
bool mp_store_has_settled(const struct mp_store *store, uint64_t commit_count);

/* The store's thread calls `wake` when more commits have settled. */
void mp_store_on_progress(struct mp_store *store, void (*wake)(void *data), void *data);

/* True once for each transaction that has grown as large as --max-size has room for. */
bool mp_store_needs_commit(struct mp_store *store);

/* Waits until everything queued so far is written, or is in the backlog. */
void mp_store_wait(struct mp_store *store);

/* Why writing stopped (a full disk, say), or NULL. After that, what is queued is discarded. */
const char *mp_store_failure(struct mp_store *store);

/*
 * Commits, expands a small capture, sets capture_info.state, makes the capture a single file and releases
 * the flock. After a failure the state is `interrupted`, as far as anything can still be written. If a
 * client has made that a long job, it is left to mp_store_close.
 */
void mp_store_finish(struct mp_store *store, bool complete);

/* Where the finished capture is: it may have been renamed. */
const char *mp_store_final_path(const struct mp_store *store);

/* Frees the store. If an idle client kept the capture in WAL mode, first gives it some seconds to leave. */
void mp_store_close(struct mp_store *store);

#endif
