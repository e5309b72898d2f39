/* The loop that applies events to the ledger. */
#ifndef MP_COLLECTOR_APPLY_H
#define MP_COLLECTOR_APPLY_H

#include "core/collector/ledger/ledger.h"

void mp_apply_events(struct mp_ledger *ledger, const struct mp_event *events, size_t count);

#endif
