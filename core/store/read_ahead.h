/*
 * A second thread that unpacks columns of a scan's next chunk while the caller works on the current one. It
 * touches only that chunk and its unpacker, and never the connection.
 */
#ifndef MP_STORE_READ_AHEAD_H
#define MP_STORE_READ_AHEAD_H

#include "core/store/chunk.h"

struct mp_read_ahead;

/* NULL if there is only one processor, or no thread can be started. */
struct mp_read_ahead *mp_read_ahead_new(void);
void mp_read_ahead_free(struct mp_read_ahead *ahead);

/* For opening the next chunk. Two take turns, so the last chunk but one must be closed. */
struct mp_unpacker *mp_read_ahead_unpacker(struct mp_read_ahead *ahead);

/* `columns` has a bit for each. Leave the chunk alone until the wait is over. */
void mp_read_ahead_start(struct mp_read_ahead *ahead, struct mp_chunk *chunk, uint32_t columns);
void mp_read_ahead_wait(struct mp_read_ahead *ahead);

#endif
