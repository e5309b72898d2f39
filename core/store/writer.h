/* The database of a capture that is being recorded. store.c calls it, from one thread at a time. */
#ifndef MP_STORE_WRITER_H
#define MP_STORE_WRITER_H

#include <glib.h>
#include <stdbool.h>

#include "core/store/rows.h"

struct mp_writer;

struct mp_writer *mp_writer_create(const char *path, uint64_t max_bytes, GError **error);

/* These add to the current transaction, and do nothing after a failure. */
void mp_writer_rows(struct mp_writer *writer, const GByteArray *records);
void mp_writer_allocations(struct mp_writer *writer, const struct mp_allocation_batch *batch);
void mp_writer_zones(struct mp_writer *writer, const struct mp_zone_batch *batch);
void mp_writer_commit(struct mp_writer *writer);

/* Likewise. Frees go into the rows of `unwritten`, which may be NULL, where they can. */
void mp_writer_changes(struct mp_writer *writer, const struct mp_event_batch *batch,
                       struct mp_allocation_batch *unwritten);

/* Why writing stopped, or NULL. The caller frees it. */
char *mp_writer_failure(const struct mp_writer *writer);

/* As mp_store_finish and mp_store_close. */
void mp_writer_finish(struct mp_writer *writer, bool complete);
void mp_writer_close(struct mp_writer *writer);

#endif
