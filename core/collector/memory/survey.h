/* Measures every process's resident memory now and then, on a thread of its own, as /proc may block. */
#ifndef MP_COLLECTOR_SURVEY_H
#define MP_COLLECTOR_SURVEY_H

#include "core/collector/collector.h"
#include "core/collector/memory/layout.h"

struct mp_survey *mp_survey_new(struct mp_collector *collector);

/* From the main loop. */
void mp_survey_poll(struct mp_survey *survey, uint64_t monotonic_ns);

/* The last point of a process that waits in exit. */
void mp_survey_at_exit(struct mp_ledger *ledger, struct mp_process *process, mp_layout *layout,
                       uint64_t time_ns);

#endif
