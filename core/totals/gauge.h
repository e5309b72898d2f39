/*
 * A number of bytes held, with its peak. The collector counts with it, and so does every replay, which is why
 * they agree.
 *
 * A peak is settled only when the level is about to fall. Until then it can be taken back, so a block that is
 * tagged straight after malloc never counts towards the peak of the pool that it passed through.
 */
#ifndef MP_TOTALS_GAUGE_H
#define MP_TOTALS_GAUGE_H

#include <stdbool.h>
#include <stdint.h>

#include "wire/arch.h"

/* An allocation or a move that raises a gauge. */
struct mp_rise {
    uint64_t time_ns, allocation_id, size, frame;
    uint32_t account_id, thread_id;
};

/* Zeroed, it is empty. */
struct mp_gauge {
    uint64_t held, peak;
    uint64_t interval_peak; /* the highest settled level since its owner last set this to 0 */
    struct mp_rise at_peak;
    struct mp_rise latest, before_latest; /* the rises above peak */
};

/* The peak so far, settled or not, and what set it. */
MP_INLINE uint64_t mp_gauge_peak(const struct mp_gauge *gauge)
{
    return gauge->held > gauge->peak ? gauge->held : gauge->peak;
}

MP_INLINE const struct mp_rise *mp_gauge_peak_rise(const struct mp_gauge *gauge)
{
    return gauge->held > gauge->peak ? &gauge->latest : &gauge->at_peak;
}

/* A block is allocated, or moves in. */
MP_INLINE void mp_gauge_raise(struct mp_gauge *gauge, uint64_t bytes, struct mp_rise rise)
{
    gauge->held += bytes;
    if (MP_UNLIKELY(gauge->held > gauge->peak) && bytes) {
        gauge->before_latest = gauge->latest;
        gauge->latest = rise;
    }
}

/* This and the functions below return true if they have settled a new peak. */
MP_INLINE bool mp_gauge_settle(struct mp_gauge *gauge)
{
    if (MP_LIKELY(gauge->held <= gauge->interval_peak))
        return false;
    gauge->interval_peak = gauge->held;
    if (gauge->held <= gauge->peak)
        return false;
    gauge->peak = gauge->held;
    gauge->at_peak = gauge->latest;
    return true;
}

/* A block is freed, or its process ends. */
MP_INLINE bool mp_gauge_lower(struct mp_gauge *gauge, uint64_t bytes)
{
    bool settled = mp_gauge_settle(gauge);
    gauge->held -= bytes;
    return settled;
}

/*
 * A block that the gauge counts moves to another account: `bytes` is what leaves the gauge, or 0 if it counts
 * that account too. After a prompt move, a peak that is not settled yet dates from the move.
 */
MP_INLINE bool mp_gauge_move(struct mp_gauge *gauge, uint64_t bytes, struct mp_rise move, bool is_prompt)
{
    if (!is_prompt)
        return mp_gauge_lower(gauge, bytes);
    gauge->held -= bytes;
    if (gauge->latest.allocation_id == move.allocation_id && bytes)
        gauge->latest = gauge->before_latest;
    else if (gauge->latest.allocation_id == move.allocation_id)
        gauge->latest.account_id = move.account_id;
    gauge->latest.time_ns = move.time_ns;
    return false;
}

#endif
