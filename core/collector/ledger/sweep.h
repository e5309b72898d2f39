/*
 * Frees the zone places and accounts of threads that have ended, once the capture has their last figures. A
 * server that starts a thread or a process for each request would otherwise grow the collector for ever.
 */
#ifndef MP_COLLECTOR_SWEEP_H
#define MP_COLLECTOR_SWEEP_H

#include "core/collector/ledger/ledger.h"

/* Call after the places have been written. It does nothing until there are many. */
void mp_sweep(struct mp_ledger *ledger);

#endif
