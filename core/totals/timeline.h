/* The level of the heap and of each pool over time, in intervals that double whenever there are too many. */
#ifndef MP_TOTALS_TIMELINE_H
#define MP_TOTALS_TIMELINE_H

#include "core/totals/pools.h"

struct mp_timeline *mp_timeline_new(struct mp_gauge *heap, const struct mp_pool_table *pools);

/* Goes on from where `timeline` stands, with other gauges. */
struct mp_timeline *mp_timeline_copy(const struct mp_timeline *timeline, struct mp_gauge *heap,
                                     const struct mp_pool_table *pools);

/* Frees the copy. The timeline's next write replaces the copy's rows. */
void mp_timeline_drop_copy(struct mp_timeline *timeline, struct mp_timeline *copy);

/* The end of the open interval. */
uint64_t mp_timeline_end_ns(const struct mp_timeline *timeline);

/* Closes the open interval with the levels as they stand. */
void mp_timeline_close_interval(struct mp_timeline *timeline);

void mp_timeline_write(struct mp_timeline *timeline, struct mp_store *store, uint64_t time_ns);

#endif
