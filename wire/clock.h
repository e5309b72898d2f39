/* The stamps that put the events of all threads in order. */
#ifndef MP_WIRE_CLOCK_H
#define MP_WIRE_CLOCK_H

#include <time.h>

#include "wire/arch.h"

/* Flags for mp_stamp. With none, it is a bare read of the cycle counter. */
enum {
    MP_CLOCK_FENCED = 1, /* for blocks that may have come from another thread */
    MP_CLOCK_SYSTEM = 2, /* where the kernel does not trust the counter */
};

/* A stamp's low bits are 0, to hold a record's kind. Stamps wrap, so compare them by their difference. */
enum { MP_STAMP_SHIFT = 4 };

static inline uint64_t mp_monotonic_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

MP_INLINE uint64_t mp_stamp(unsigned clock)
{
    if (clock) {
        if (MP_UNLIKELY(clock & MP_CLOCK_SYSTEM))
            return mp_monotonic_ns() << MP_STAMP_SHIFT;
        mp_counter_fence();
    }
    return mp_counter() << MP_STAMP_SHIFT;
}

#endif
