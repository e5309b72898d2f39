/*
 * Frees the zone nodes and accounts of threads that have ended, once the capture has their last figures. A
 * server that starts a thread or a process for each request would otherwise grow the collector for ever.
 */
#ifndef MP_TIMING_ZONE_SWEEP_H
#define MP_TIMING_ZONE_SWEEP_H

#include "core/collector/timing/zones.h"

struct mp_zone_sweep *mp_zone_sweep_new(struct mp_zones *zones, struct mp_account_table *accounts);

/* Takes over the nodes of a process that has ended. */
void mp_zone_sweep_adopt(struct mp_zone_sweep *sweep, struct mp_process_zones *process);

/* After the nodes have been written. If it returns true, call mp_zone_sweep_process for each process. */
bool mp_zone_sweep_begin(struct mp_zone_sweep *sweep);

/* `running` is the set of the ids of its threads. */
void mp_zone_sweep_process(struct mp_zone_sweep *sweep, struct mp_process_zones *process,
                           GHashTable *running);

#endif
