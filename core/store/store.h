/* Writes a capture. One thread calls these functions; a thread of the store's own packs and commits. */
#ifndef MP_STORE_STORE_H
#define MP_STORE_STORE_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "core/store/record.h"
#include "core/store/rows.h"

struct mp_store;

/*
 * Creates the capture, private to the user and with the schema in place, and holds an exclusive flock on it
 * until mp_store_finish. It replaces an empty file or a capture that nobody is recording, and nothing else.
 * max_bytes is the --max-size cap, or 0.
 */
struct mp_store *mp_store_create(const char *path, uint64_t max_bytes, GError **error);

/*
 * Empty batches to fill, reused once written. Taking one waits while the writer is far behind. A batch is
 * given back by its mp_store_put_*, even when empty, and may not be touched after that. The store frees
 * those that are still out when it is closed.
 */
struct mp_event_batch *mp_store_take_events(struct mp_store *store);
void mp_store_put_events(struct mp_store *store, struct mp_event_batch *batch);
struct mp_zone_batch *mp_store_take_zones(struct mp_store *store);
void mp_store_put_zones(struct mp_store *store, struct mp_zone_batch *batch);

/* Makes everything queued so far visible to readers, as one transaction. */
void mp_store_commit(struct mp_store *store);

/* Waits until everything queued so far is written. */
void mp_store_wait(struct mp_store *store);

/* Why writing stopped (a full disk, say), or NULL. After that, what is queued is discarded. */
const char *mp_store_failure(struct mp_store *store);

/*
 * Commits, expands a small capture, sets capture_info.state, makes the capture a single file and releases
 * the flock. After a failure the state is `interrupted`, as far as anything can still be written.
 */
void mp_store_finish(struct mp_store *store, bool complete);

/* Frees the store. If a reader kept the capture from becoming a single file, first waits for it to leave. */
void mp_store_close(struct mp_store *store);

#endif
