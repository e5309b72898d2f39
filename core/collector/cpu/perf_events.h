/* The kernel's sampling of a process and all that it starts from now on. The process gets no signal. */
#ifndef MP_CPU_PERF_EVENTS_H
#define MP_CPU_PERF_EVENTS_H

#include <glib.h>
#include <sys/types.h>

#include "core/collector/cpu/perf_record.h"

/* In the order of the columns of cpu_ticks. */
enum mp_cpu_event {
    MP_CPU_CLOCK,
    MP_CPU_CYCLES,
    MP_CPU_INSTRUCTIONS,
    MP_CPU_BRANCHES,
    MP_CPU_BRANCH_MISSES,
    MP_CPU_CACHE_REFERENCES,
    MP_CPU_CACHE_MISSES,
    MP_CPU_EVENTS
};

struct mp_perf_events;

/* Hardware counters are added where they exist. If the kernel refuses, the error names what to change. */
struct mp_perf_events *mp_perf_events_open(pid_t pid, uint32_t hz, GError **error);

enum mp_cpu_event mp_perf_event_of(const struct mp_perf_events *events, const struct mp_perf_record *sample);

/* Hands over the records of all processors, in order, up to a time that has passed. */
void mp_perf_events_read(struct mp_perf_events *events, uint64_t until_ns,
                         void (*handle)(void *, const struct mp_perf_record *), void *context);

#endif
