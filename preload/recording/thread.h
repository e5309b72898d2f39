/*
 * Writing to the calling thread's ring. One comparison admits a thread: its gate equals the session's epoch
 * only while it has a ring with room, is not already inside a hook, and nothing about the session has
 * changed.
 */
#ifndef MP_PRELOAD_RECORDING_THREAD_H
#define MP_PRELOAD_RECORDING_THREAD_H

#include "preload/recording/order.h"

enum { MP_GATE_CLOSED, MP_GATE_BUSY, MP_PREFETCH_BYTES = 768 };

/* Keeps an overwritten epoch from looking like MP_GATE_CLOSED. */
#define MP_GATE_OFFSET 0x4d656d50

enum mp_purpose {
    MP_TO_ALLOCATE, /* just before a call of the allocator */
    MP_TO_ACQUIRE,  /* anything else that a pause leaves out */
    MP_TO_RELEASE,  /* ends what began before a pause */
    MP_TO_NAME,     /* names what may be recorded after a resume */
};

extern __thread struct mp_thread_state *mp_self;

struct mp_thread_state *mp_thread_enter_slowly(enum mp_purpose purpose, const void *caller);

/* A ring with MP_RING_MARGIN_BYTES of room, until mp_thread_leave. NULL: do not record this. */
MP_INLINE struct mp_thread_state *mp_thread_enter(enum mp_purpose purpose)
{
    struct mp_thread_state *thread = mp_self;
    uint64_t epoch = atomic_load_explicit(mp_settings.epoch, memory_order_relaxed);
    if (MP_UNLIKELY(thread->gate != epoch + MP_GATE_OFFSET))
        return mp_thread_enter_slowly(purpose, __builtin_return_address(0));
    thread->gate = MP_GATE_BUSY;
    atomic_signal_fence(memory_order_seq_cst);
    return thread;
}

MP_INLINE void mp_thread_leave(struct mp_thread_state *thread)
{
    atomic_signal_fence(memory_order_seq_cst);
    thread->gate = MP_LIKELY(thread->cursor < thread->limit) ? thread->open_gate : MP_GATE_CLOSED;
}

MP_INLINE void mp_thread_publish(struct mp_thread_state *thread, uint64_t *end)
{
    thread->cursor = end;
    mp_prefetch_for_write((char *)end + MP_PREFETCH_BYTES);
    /* Seen by the acquire in mp_ring_reader_look: the records first, then the position. */
    atomic_store_explicit(&thread->ring->written, (uintptr_t)end + thread->position_bias,
                          memory_order_release);
}

MP_INLINE void mp_thread_write(struct mp_thread_state *thread, uint64_t head, uint64_t value)
{
    uint64_t *record = thread->cursor;
    record[0] = head;
    record[1] = value;
    mp_thread_publish(thread, record + 2);
}

/* Makes the collector know this process and thread, even if they never allocate. */
void mp_thread_introduce(void);

#endif
