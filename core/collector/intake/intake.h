/* Merges all rings by time into a queue of events, where they wait until their origins have names. */
#ifndef MP_COLLECTOR_INTAKE_H
#define MP_COLLECTOR_INTAKE_H

#include "core/collector/intake/ring_reader.h"

typedef void mp_event_sink(void *context, const struct mp_event *events, size_t count);

struct mp_intake;

struct mp_intake *mp_intake_new(struct mp_timebase *timebase, struct mp_origins *origins, mp_event_sink *sink,
                                void *context);

/* A reader must outlive its events: remove it after a pass, and free it from an ordered call. */
void mp_intake_add(struct mp_intake *intake, struct mp_ring_reader *reader);
void mp_intake_remove(struct mp_intake *intake, struct mp_ring_reader *reader);

/* Reads every event that was published before this call. Returns how many. */
size_t mp_intake_pass(struct mp_intake *intake);

/* Queues a call behind the events of the latest pass. It may not call the intake. */
void mp_intake_call(struct mp_intake *intake, mp_ordered_call *call, void *data);

/*
 * Has each pass begin with `source`, which queues its own events up to `until_ns` with mp_intake_call_at, in
 * order of time. Each is then called between the events of the rings that came before and after it.
 */
typedef void mp_other_source(void *context, int64_t until_ns);
void mp_intake_set_other_source(struct mp_intake *intake, mp_other_source *source, void *context);
void mp_intake_call_at(struct mp_intake *intake, int64_t time_ns, mp_ordered_call *call, void *data);

/* Hands the sink what is ready. True if nothing is left waiting. */
bool mp_intake_deliver(struct mp_intake *intake);

#endif
