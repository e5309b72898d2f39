/* Gathers changes from many batches, so that each partition gets fewer and larger chunks. */
#ifndef MP_STORE_CHANGE_BUFFER_H
#define MP_STORE_CHANGE_BUFFER_H

#include "core/store/chunk_writer.h"

struct mp_change_buffer;

/* Free it with g_free. */
struct mp_change_buffer *mp_change_buffer_new(struct mp_chunk_writer *writer);

/* Takes the batch's changes. Frees go into the rows of `unwritten`, which may be NULL, where they can. */
void mp_change_buffer_add(struct mp_change_buffer *buffer, const struct mp_event_batch *batch,
                          struct mp_allocation_batch *unwritten);

uint32_t mp_change_buffer_count(const struct mp_change_buffer *buffer);

/* Writes the changes, and keeps them. */
void mp_change_buffer_write(struct mp_change_buffer *buffer);

void mp_change_buffer_flush(struct mp_change_buffer *buffer);

/* Gives back the memory that a burst used. Call it after a flush. */
void mp_change_buffer_shrink(struct mp_change_buffer *buffer);

#endif
