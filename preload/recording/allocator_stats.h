/*
 * The allocator's own figures. The shim has no thread, so an allocation hook answers when the collector asks.
 */
#ifndef MP_PRELOAD_RECORDING_ALLOCATOR_STATS_H
#define MP_PRELOAD_RECORDING_ALLOCATOR_STATS_H

#include "preload/recording/thread.h"

void mp_allocator_stats_resolve(void);

/* For one that is linked in and is never unloaded. The first one, or a shared one, is preferred. */
void mp_allocator_stats_use_jemalloc(void *mallctl);

/*
 * For a process whose allocator is known to be unlocked, which is not so after a fork that ran no handlers.
 */
void mp_allocator_stats_allow(void);
void mp_allocator_stats_before_fork(void);

/* From the slow path, with the ring entered. */
void mp_allocator_stats_answer(struct mp_thread_state *thread, enum mp_purpose purpose, const void *caller);

void mp_allocator_stats_at_exit(void);

#endif
