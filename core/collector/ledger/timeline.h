/* The level of each pool over time, in intervals that double in length whenever there are too many. */
#ifndef MP_COLLECTOR_TIMELINE_H
#define MP_COLLECTOR_TIMELINE_H

#include "core/collector/ledger/ledger.h"

void mp_timeline_init(struct mp_ledger *ledger);

/* Closes the intervals that end before `time_ns`. */
void mp_timeline_advance(struct mp_ledger *ledger, uint64_t time_ns);

void mp_timeline_write(struct mp_ledger *ledger, uint64_t time_ns);

#endif
