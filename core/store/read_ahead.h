/*
 * Threads that unpack columns of a scan's next chunks while the caller works on the current one. They touch
 * only those chunks and their unpackers, and never the connection.
 */
#ifndef MP_STORE_READ_AHEAD_H
#define MP_STORE_READ_AHEAD_H

#include "core/store/chunk.h"

struct mp_read_ahead;

/* NULL if there is only one processor, or no thread can be started. */
struct mp_read_ahead *mp_read_ahead_new(void);

/* Every chunk must have been taken. */
void mp_read_ahead_free(struct mp_read_ahead *ahead);

/*
 * For opening the next chunk to add; NULL while there are enough. They take turns, so of the chunks that were
 * taken only the last may still be open.
 */
struct mp_unpacker *mp_read_ahead_unpacker(struct mp_read_ahead *ahead);

/* `columns` has a bit for each. Leave the chunk alone until it is taken. */
void mp_read_ahead_add(struct mp_read_ahead *ahead, struct mp_chunk *chunk, uint32_t columns);

/* The chunk that was added first, or NULL if there is none. Until it is ready, the caller unpacks too. */
struct mp_chunk *mp_read_ahead_take(struct mp_read_ahead *ahead);

#endif
