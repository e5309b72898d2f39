/* Merges all rings by time, and hands their events on in small batches. */
#ifndef MP_INTAKE_INTAKE_H
#define MP_INTAKE_INTAKE_H

#include "core/collector/intake/ring_reader.h"
#include "wire/control.h"

typedef void mp_event_sink(void *context, const struct mp_event *events, size_t count);

/* Runs between two events. No event has `time_ns`, or the nanosecond before it. */
typedef void mp_ordered_call(void *data, uint64_t time_ns);

struct mp_intake *mp_intake_new(struct mp_timebase *timebase, struct mp_origins *origins, mp_event_sink *sink,
                                void *context);

/* A reader must outlive its events: remove it from an ordered call. */
void mp_intake_add(struct mp_intake *intake, struct mp_ring_reader *reader);
void mp_intake_remove(struct mp_intake *intake, struct mp_ring_reader *reader);

/*
 * Has `call` run once every event that is in the rings now has reached the sink: at the end of the next pass.
 */
void mp_intake_after_events(struct mp_intake *intake, mp_ordered_call *call, void *data);

/*
 * Has `call` run in the next pass, after the events up to `stamp`, which is past, and before the later ones
 * that have not been handed on yet. Any thread may call these two.
 */
void mp_intake_at(struct mp_intake *intake, uint64_t stamp, mp_ordered_call *call, void *data);
void mp_intake_at_this_moment(struct mp_intake *intake, mp_ordered_call *call, void *data);

/* `find_rings` adds the readers of new rings. It runs whenever the clock has been read, so none is missed. */
void mp_intake_set_ring_finder(struct mp_intake *intake, void (*find_rings)(void *context), void *context);

/* Hands on every event that was published before this call. Returns how many. */
size_t mp_intake_pass(struct mp_intake *intake);

/*
 * Has each pass begin with `source`, which places its own events up to `until_ns` with mp_intake_read_to, in
 * order of time.
 */
typedef void mp_other_source(void *context, int64_t until_ns);
void mp_intake_set_other_source(struct mp_intake *intake, mp_other_source *source, void *context);

/* Hands on the events up to `time_ns`, and returns the next free time. */
uint64_t mp_intake_read_to(struct mp_intake *intake, int64_t time_ns);

/* Call it after each pass. */
void mp_intake_trim_idle_rings(struct mp_intake *intake, struct mp_control *control);

#endif
