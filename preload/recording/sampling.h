/*
 * Choosing allocations under --sample. Sample points fall on the stream of allocated bytes as a Poisson
 * process, so a block of s bytes is chosen with probability 1 - exp(-s / sample_bytes), which the collector
 * undoes.
 */
#ifndef MP_PRELOAD_RECORDING_SAMPLING_H
#define MP_PRELOAD_RECORDING_SAMPLING_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

#include "wire/arch.h"

/*
 * Every free reads the count of its cell. Cells follow the addresses, so the counts that a program needs at
 * one time lie as close together as its blocks do.
 */
enum { MP_SAMPLE_CELL_SHIFT = 10, MP_SAMPLE_CELLS = 1 << 18 };

/* Bytes up to this thread's next sample point; 0 when every allocation is recorded. */
extern __thread uint64_t mp_bytes_to_sample;

/* Until the shim has joined a session, neither is true. */
extern MP_HIDDEN bool mp_sampling_is_on, mp_sampling_is_off;

/* For each cell, how many chosen blocks are live. */
extern MP_HIDDEN _Atomic uint8_t mp_sampled_counts[MP_SAMPLE_CELLS];

bool mp_sampling_init(uint64_t sample_bytes);
void mp_sampling_reseed(void);

MP_INLINE bool mp_sampling_skips(size_t size)
{
    if (mp_bytes_to_sample <= size)
        return false;
    mp_bytes_to_sample -= size;
    return true;
}

/* For a block that mp_sampling_skips did not pass over. It draws the next point. */
bool mp_sampling_chooses(size_t size);

MP_INLINE _Atomic uint8_t *mp_sampling_cell(const void *block)
{
    /* The higher bits keep arenas apart that start at multiples of a large power of two. */
    uintptr_t cell = (uintptr_t)block >> MP_SAMPLE_CELL_SHIFT;
    return &mp_sampled_counts[(cell ^ cell >> 8) % MP_SAMPLE_CELLS];
}

MP_INLINE uint8_t mp_sampling_count(const void *block)
{
    return atomic_load_explicit(mp_sampling_cell(block), memory_order_relaxed);
}

/* True for most blocks that were not chosen. */
MP_INLINE bool mp_sampling_ignores(const void *block)
{
    return mp_sampling_is_on && !mp_sampling_count(block);
}

void mp_sampling_remember(const void *block);

/* Whether the block may have been chosen. */
bool mp_sampling_forget(const void *block);

#endif
