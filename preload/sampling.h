/*
 * Choosing allocations under --sample. Sample points fall on the stream of allocated bytes as a Poisson
 * process, so a block of s bytes is chosen with probability 1 - exp(-s / sample_bytes), which the collector
 * undoes.
 */
#ifndef MP_PRELOAD_SAMPLING_H
#define MP_PRELOAD_SAMPLING_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

#include "wire/arch.h"

/* Every free reads its bucket's count, so they all have to fit the first-level cache. */
enum { MP_SAMPLE_BUCKET_BITS = 13 };

/* Bytes up to this thread's next sample point; 0 when every allocation is recorded. */
extern __thread uint64_t mp_bytes_to_sample;

/* For each bucket of addresses, how many chosen blocks are live. NULL when every allocation is recorded. */
extern _Atomic uint8_t *mp_sampled_counts;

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

MP_INLINE size_t mp_sampling_bucket(const void *block)
{
    return (uintptr_t)block * UINT64_C(0x9e3779b97f4a7c15) >> (64 - MP_SAMPLE_BUCKET_BITS);
}

/* True for most blocks that were not chosen. */
MP_INLINE bool mp_sampling_ignores(const void *block)
{
    return mp_sampled_counts &&
           !atomic_load_explicit(&mp_sampled_counts[mp_sampling_bucket(block)], memory_order_relaxed);
}

void mp_sampling_remember(const void *block);

/* Whether the block may have been chosen. */
bool mp_sampling_forget(const void *block);

#endif
