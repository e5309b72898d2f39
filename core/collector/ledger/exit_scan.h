/* The last look at a process that waits in exit: its resident memory, and its leaks. */
#ifndef MP_LEDGER_EXIT_SCAN_H
#define MP_LEDGER_EXIT_SCAN_H

#include "core/collector/ledger/leak_scan.h"

/*
 * After mp_processes_stop. The process `is_being_scanned` until it has its leak_scan and, if there are any,
 * its verdicts. If it has a leak_scan already, it is only measured.
 */
void mp_exit_scan_start(struct mp_scans *scans, struct mp_process *process,
                        const struct mp_frozen_process *frozen, uint64_t time_ns);

#endif
