/*
 * Fibers that switch with swapcontext. A saved context says how much of a suspended stack is in use, and one
 * from makecontext where a fiber's stack lies. Their layout is known for x86-64. Any other stack counts
 * whole.
 */
#ifndef MP_SCAN_FIBERS_H
#define MP_SCAN_FIBERS_H

#include "core/collector/scan/thread_roots.h"

struct mp_fibers *mp_fibers_new(const struct mp_block_index *index);

/* An mp_memory_observer that notes the contexts. */
void mp_fibers_search(void *fibers, uint64_t address, const uint64_t *words, size_t count);

/* Adds what is unused of the fibers' and the threads' stacks to the dead spans, and frees `fibers`. */
void mp_fibers_finish(struct mp_fibers *fibers, struct mp_thread_roots *threads);

#endif
