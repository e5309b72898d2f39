/* Finds the sites that keep growing, from a few samples of what each holds. No event pays for it. */
#ifndef MP_COLLECTOR_GROWTH_H
#define MP_COLLECTOR_GROWTH_H

#include "core/collector/ledger/ledger.h"

struct mp_growth *mp_growth_new(void);

/* The ledger stands as it did at `time_ns`. Takes a sample if one is due. */
void mp_growth_advance(struct mp_ledger *ledger, uint64_t time_ns);

void mp_growth_write(struct mp_ledger *ledger);

#endif
