/*
 * Zones that end out of turn. The later zones on that stack were either jumped out of, and will never end, or
 * are those of a fiber whose switch nobody announced. They leave the stack as *strays*. One that seems to be
 * a fiber's waits for its end, and then lies on a track of its own. Any other is *cut*: recorded as ending
 * now.
 */
#ifndef MP_TIMING_STRAY_ZONES_H
#define MP_TIMING_STRAY_ZONES_H

#include "core/collector/timing/zones.h"

/* False unless the stack has that zone. `is_foreign` says that another thread or fiber ends it. */
bool mp_stray_zones_end_on(struct mp_zones *zones, struct mp_zone_stack *stack, uint64_t token,
                           bool is_foreign, uint64_t time_ns);

/*
 * For a process that switches unseen. Zones on another stack than the one that begins, or at the same site,
 * are taken for another fiber's. Left to nest, fibers would make a new path of almost every zone.
 */
void mp_stray_zones_before_begin(struct mp_zones *zones, struct mp_zone_stack *stack,
                                 const struct mp_event *event);

/* False unless that is a stray. It counts on the thread of `ender`. */
bool mp_stray_zones_end(struct mp_zones *zones, const struct mp_zone_stack *ender, uint64_t token,
                        uint64_t time_ns);

/* The process has ended: those that wait are recorded as open. */
void mp_stray_zones_abandon(struct mp_zones *zones, struct mp_process_zones *process, uint64_t time_ns);

#endif
