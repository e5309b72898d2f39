/* The leak scan, for a process that waits in exit. */
#ifndef MP_COLLECTOR_SCAN_H
#define MP_COLLECTOR_SCAN_H

#include "core/collector/collector.h"
#include "core/collector/ledger/processes.h"
#include "core/collector/memory/layout.h"
#include "wire/exit_state.h"

/*
 * Stops the other threads, if that is needed, and returns them or NULL. Call it before the last events are
 * read: a running thread could still put a block that we do not know at the head of a list.
 */
GArray *mp_scan_prepare(const struct mp_collector *collector, const struct mp_process *process,
                        const struct mp_exit_state *state);

/* After mp_process_stop. Gives every live block its kind, or says in process->leak_scan why not. */
void mp_scan(const struct mp_collector *collector, struct mp_process *process, mp_layout *layout,
             const struct mp_exit_state *state, const GArray *threads, uint64_t time_ns);

#endif
