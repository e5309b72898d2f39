/*
 * A number of bytes held, with its peak. A peak is settled only when the level is about to fall, so a block
 * that is tagged straight after malloc never counts towards the peak of the pool it passed through.
 */
#ifndef MP_COLLECTOR_GAUGE_H
#define MP_COLLECTOR_GAUGE_H

#include <glib.h>

#include "wire/arch.h"

/* An allocation that raised a gauge. */
struct mp_rise {
    uint64_t time_ns, allocation_id, size, frame;
    uint32_t account_id, thread_id;
};

struct mp_gauge {
    uint64_t held, peak, interval_peak;
    struct mp_rise at_peak;
    struct mp_rise latest; /* kept only while held is above peak */
    GArray *intervals;     /* the timeline's */
};

MP_INLINE void mp_gauge_raise(struct mp_gauge *gauge, uint64_t bytes, const struct mp_rise *rise)
{
    gauge->held += bytes;
    if (gauge->held > gauge->peak && bytes)
        gauge->latest = *rise;
}

MP_INLINE void mp_gauge_settle(struct mp_gauge *gauge)
{
    gauge->interval_peak = MAX(gauge->interval_peak, gauge->held);
    if (MP_UNLIKELY(gauge->held > gauge->peak)) {
        gauge->peak = gauge->held;
        gauge->at_peak = gauge->latest;
    }
}

MP_INLINE void mp_gauge_lower(struct mp_gauge *gauge, uint64_t bytes)
{
    mp_gauge_settle(gauge);
    gauge->held -= bytes;
}

#endif
