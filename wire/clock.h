/* The stamps that put the events of all threads in order. */
#ifndef MP_WIRE_CLOCK_H
#define MP_WIRE_CLOCK_H

#include <time.h>

#include "wire/arch.h"

enum mp_clock {
    MP_CLOCK_COUNTER,        /* for events that no other thread's can depend on */
    MP_CLOCK_FENCED_COUNTER, /* for blocks that may have come from another thread */
    MP_CLOCK_SYSTEM,         /* where the kernel does not trust the counter */
};

/* A stamp's low bits are 0, to hold a record's kind. Stamps wrap, so compare them by their difference. */
enum { MP_STAMP_SHIFT = 4 };

static inline uint64_t mp_monotonic_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

MP_INLINE uint64_t mp_stamp(enum mp_clock clock)
{
    if (clock != MP_CLOCK_COUNTER) {
        if (MP_UNLIKELY(clock == MP_CLOCK_SYSTEM))
            return mp_monotonic_ns() << MP_STAMP_SHIFT;
        mp_counter_fence();
    }
    return mp_counter() << MP_STAMP_SHIFT;
}

#endif
