/* Turns batches of events into a writer's chunks. It needs no database, so a client's lock never stops it. */
#ifndef MP_STORE_PACKING_H
#define MP_STORE_PACKING_H

#include "core/store/rows.h"
#include "core/store/schema/record.h"
#include "core/store/writer.h"

struct mp_packing;

struct mp_packing *mp_packing_new(struct mp_writer *writer);
void mp_packing_free(struct mp_packing *packing);

/* It may keep the batch. Gives one that it no longer needs, or NULL. */
struct mp_event_batch *mp_packing_add_events(struct mp_packing *packing, struct mp_event_batch *batch);

void mp_packing_add_zones(struct mp_packing *packing, const struct mp_zone_batch *batch);

/* The summary rows that it has gathered go to `draft`. */
void mp_packing_write_rows(struct mp_packing *packing, struct mp_store *draft);

/*
 * Hands on all events, and commits. With `may_keep`, a few go in provisional chunks, and it keeps them to
 * write them again with the next ones. Gives a batch like mp_packing_add_events.
 */
struct mp_event_batch *mp_packing_commit(struct mp_packing *packing, bool may_keep);

/* Gives back the memory that a burst used. Call it after a commit that kept nothing. */
void mp_packing_shrink(struct mp_packing *packing);

#endif
