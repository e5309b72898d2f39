/*
 * What the chosen blocks hold over time, replayed from single events. The changes go to the same gauges as in
 * the collector (core/totals/levels.c), and in the same way, so the two find the same peaks.
 */
#ifndef MP_ANALYSIS_GAUGES_H
#define MP_ANALYSIS_GAUGES_H

#include "query/analysis/peak.h"

typedef struct mp_gauges mp_gauges;

/*
 * Replays the scope's window. The gauges begin with the blocks held at its start, as rises without an
 * allocation. Failures go to `error`.
 */
mp_gauges *mp_gauges_begin(const mp_scope *scope, GError **error);

/*
 * Replays what happened after one interval of the summary tier, up to the end of another. The gauges begin
 * with the summary's levels, which spares a look at every live block. The scope may only choose pools.
 */
mp_gauges *mp_gauges_begin_recorded(const mp_scope *scope, int64_t from_ns, int64_t to_ns, GError **error);

/*
 * Applies the rest, and tells whether that leads to the summary's levels. After a tag it does not in format
 * 2, which has only a block's last pool.
 */
bool mp_gauges_end_as_recorded(mp_gauges *gauges);

void mp_gauges_end(mp_gauges *gauges);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(mp_gauges, mp_gauges_end)

/* The time of the next change, or INT64_MAX. */
int64_t mp_gauges_next_ns(const mp_gauges *gauges);

/* Applies the changes up to and including that time, and returns how many there were. */
int64_t mp_gauges_advance(mp_gauges *gauges, int64_t time_ns);

/* Goes on as if the replay began at that time. */
void mp_gauges_skip_to(mp_gauges *gauges, int64_t time_ns);

/* Below, the pool 0 stands for all chosen blocks. Tracked ones count there only if pools are chosen. */

/* The peak so far. */
struct mp_peak mp_gauges_peak(mp_gauges *gauges, int64_t pool_id);

struct mp_gauge_interval {
    int64_t low_bytes, peak_bytes, last_bytes;
    int64_t changed_ns; /* when the last level began, which may be before the interval */
};

/* Gives the levels since the last call, and starts a new interval. */
struct mp_gauge_interval mp_gauges_close_interval(mp_gauges *gauges, int64_t pool_id);

/* The id of the one pool that the scope chooses, 0 if it chooses all, or -1 for several. */
int64_t mp_scope_single_pool(const mp_scope *scope);

#endif
