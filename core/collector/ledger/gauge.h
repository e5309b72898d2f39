/*
 * A number of bytes held, with its peak. A peak is settled only when the level is about to fall, so a block
 * that is tagged straight after malloc never counts towards the peak of the pool it passed through.
 */
#ifndef MP_COLLECTOR_GAUGE_H
#define MP_COLLECTOR_GAUGE_H

#include <glib.h>
#include <stdbool.h>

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

/* True if the level is now above the peak. The caller then sets `latest`. */
MP_INLINE bool mp_gauge_raise(struct mp_gauge *gauge, uint64_t bytes)
{
    gauge->held += bytes;
    return MP_UNLIKELY(gauge->held > gauge->peak) && bytes;
}

/* `latest_peak_ns` is the latest of the peaks of all gauges. */
MP_INLINE void mp_gauge_settle(struct mp_gauge *gauge, uint64_t *latest_peak_ns)
{
    if (MP_LIKELY(gauge->held <= gauge->interval_peak))
        return;
    gauge->interval_peak = gauge->held;
    if (gauge->held > gauge->peak) {
        gauge->peak = gauge->held;
        gauge->at_peak = gauge->latest;
        *latest_peak_ns = MAX(*latest_peak_ns, gauge->at_peak.time_ns);
    }
}

MP_INLINE void mp_gauge_lower(struct mp_gauge *gauge, uint64_t bytes, uint64_t *latest_peak_ns)
{
    mp_gauge_settle(gauge, latest_peak_ns);
    gauge->held -= bytes;
}

#endif
