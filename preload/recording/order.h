/*
 * Stamps for events that must come after those of other threads. A processor can read its counter ahead of
 * the loads that tell it of such an event, and the fence against that doubles the cost of a stamp. So a
 * thread that is the only busy one becomes the sole writer, and leaves the fence out until another publishes
 * an event. That one ends the privilege before the program can pass on anything of its event.
 */
#ifndef MP_PRELOAD_RECORDING_ORDER_H
#define MP_PRELOAD_RECORDING_ORDER_H

#include "preload/recording/rings.h"

/* Each has a cache line to itself: the first is read on every event. */
extern MP_HIDDEN struct mp_sole_writer {
    alignas(64) _Atomic uintptr_t holder; /* a thread, a thread plus 1 during its grace period, or 0 */
    alignas(64) const struct mp_thread_state *_Atomic last_candidate;
} mp_sole_writer;

/* Call every few thousand events. */
void mp_order_try_sole_writer(struct mp_thread_state *thread);

MP_INLINE bool mp_order_is_sole_writer(const struct mp_thread_state *thread)
{
    atomic_thread_fence(memory_order_acquire);
    return atomic_load_explicit(&mp_sole_writer.holder, memory_order_relaxed) == (uintptr_t)thread;
}

/* Not inline: clang makes no tail call from a function that has passed on the address of a variable. */
uint64_t mp_order_system_stamp(void);

MP_INLINE uint64_t mp_order_fenced_stamp(void)
{
    return MP_UNLIKELY(mp_settings.clock & MP_CLOCK_SYSTEM) ? mp_order_system_stamp()
                                                            : mp_stamp(MP_CLOCK_FENCED);
}

/* A record with this stamp needs mp_order_published. */
MP_INLINE uint64_t mp_order_stamp(const struct mp_thread_state *thread)
{
    return MP_LIKELY(mp_order_is_sole_writer(thread)) ? mp_stamp(0) : mp_order_fenced_stamp();
}

MP_INLINE void mp_order_published(const struct mp_thread_state *thread)
{
    atomic_signal_fence(memory_order_seq_cst);
    uintptr_t holder = atomic_load_explicit(&mp_sole_writer.holder, memory_order_relaxed);
    if (MP_UNLIKELY(holder != (uintptr_t)thread && holder && holder != (uintptr_t)thread + 1)) {
        atomic_store_explicit(&mp_sole_writer.holder, 0, memory_order_relaxed);
        atomic_thread_fence(memory_order_seq_cst);
    }
}

#endif
