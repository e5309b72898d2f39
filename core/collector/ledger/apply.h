/* The loop that applies the common events: those of the heap and of zones. */
#ifndef MP_LEDGER_APPLY_H
#define MP_LEDGER_APPLY_H

#include "core/collector/ledger/heap.h"

/* Any other kind can change threads, processes and tables in ways that would spoil a lookup. */
MP_INLINE bool mp_event_is_common(const struct mp_event *event)
{
    return event->kind <= MP_RECORD_ZONE_END && event->kind != MP_RECORD_TRACK_ALLOC;
}

/* Applies events up to the first that is rare, or of a process that has ended, and returns that or `end`. */
const struct mp_event *mp_apply_common_events(struct mp_heap *heap, struct mp_zones *zones,
                                              const struct mp_event *event, const struct mp_event *end);

#endif
