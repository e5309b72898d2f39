/*
 * Whether a block has been counted during a call, by a hook further in. It keeps no state that an exception
 * or a longjmp would leave wrong.
 */
#ifndef MP_PRELOAD_HOOKS_NESTING_H
#define MP_PRELOAD_HOOKS_NESTING_H

#include "preload/recording/sampling.h"
#include "preload/recording/thread.h"

struct mp_nesting {
    const uint64_t *cursor;
    uint64_t bytes_to_sample;
};

MP_INLINE struct mp_nesting mp_nesting_begin(void)
{
    return (struct mp_nesting){mp_self->cursor, mp_bytes_to_sample};
}

/* A block with a header or an alignment is the same block. A piece of a larger one is not. */
MP_INLINE bool mp_nesting_is_same_block(uintptr_t inner, size_t inner_size, uintptr_t outer, size_t size)
{
    enum { MAX_EXTRA_BYTES = 256 };
    return outer - inner <= inner_size && inner_size <= 2 * size + MAX_EXTRA_BYTES;
}

/* As a block of the heap. Sampling may have passed over it, and gives no second chance. */
MP_INLINE bool mp_nesting_has_counted(struct mp_nesting before, const void *block, size_t size)
{
    const struct mp_thread_state *thread = mp_self;
    if (mp_bytes_to_sample != before.bytes_to_sample)
        return true;
    if (MP_LIKELY(thread->cursor == before.cursor) || thread->cursor < thread->ring->words + 3)
        return false;
    const uint64_t *record = thread->cursor - 3;
    uint64_t kind = record[0] & MP_RECORD_KIND_MASK;
    return (kind == MP_RECORD_ALLOC || kind == MP_RECORD_RESIZE_END) &&
           mp_nesting_is_same_block(record[1], record[2] >> MP_SLOT_BITS, (uintptr_t)block, size);
}

#endif
