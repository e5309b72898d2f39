/* From stamps to nanoseconds since the capture began. */
#ifndef MP_COLLECTOR_TIMEBASE_H
#define MP_COLLECTOR_TIMEBASE_H

#include <stdbool.h>

#include "core/store/rows.h"
#include "wire/clock.h"

struct mp_time_anchor {
    uint64_t stamp;
    int64_t ns;
};

struct mp_timebase {
    unsigned clock;
    uint64_t zero_monotonic_ns; /* CLOCK_MONOTONIC at time 0 */
    struct mp_time_anchor older, anchor;
    int64_t ns_per_stamp; /* in units of 2^-40 */
    uint64_t last_ns;     /* of the latest event */
};

void mp_timebase_init(struct mp_timebase *timebase);

/*
 * The present stamp. It also measures the counter against the system clock, so no start-up delay is needed.
 */
uint64_t mp_timebase_now(struct mp_timebase *timebase);

/* Negative before the capture began. */
MP_INLINE int64_t mp_timebase_ns(const struct mp_timebase *timebase, uint64_t stamp)
{
    int64_t since_anchor = (int64_t)(stamp - timebase->anchor.stamp);
    return timebase->anchor.ns + (int64_t)((__int128)since_anchor * timebase->ns_per_stamp >> 40);
}

/* The inverse, once mp_timebase_now has been called. */
static inline uint64_t mp_timebase_stamp(const struct mp_timebase *timebase, int64_t ns)
{
    __int128 since_anchor = (__int128)(ns - timebase->anchor.ns) * (INT64_C(1) << 40);
    return timebase->anchor.stamp +
           (uint64_t)(timebase->ns_per_stamp ? since_anchor / timebase->ns_per_stamp : 0);
}

/*
 * The time of the next event. The grid makes times compress; rising strictly makes them a total order. An
 * event that was published late moves up to a moment at which its call was still in progress.
 */
MP_INLINE uint64_t mp_timebase_next(struct mp_timebase *timebase, uint64_t stamp)
{
    int64_t ns = mp_timebase_ns(timebase, stamp) & -(int64_t)MP_TIME_GRID_NS,
            earliest_ns = (int64_t)timebase->last_ns + 1;
    return timebase->last_ns = (uint64_t)(ns > earliest_ns ? ns : earliest_ns);
}

#endif
