/* Makes a job for the leak scan out of what the ledger knows of a process. */
#ifndef MP_LEDGER_LEAK_SCAN_H
#define MP_LEDGER_LEAK_SCAN_H

#include "core/collector/ledger/heap.h"
#include "core/collector/scan/scan.h"

struct mp_leak_scan {
    struct mp_scanner *scanner;
    const struct mp_heap *heap;
    const struct mp_stack_tree *tree;
    const struct mp_resolver *resolver;
};

/* For a process that waits in exit. Sets its leak_scan and, if there are any, its verdicts. */
void mp_leak_scan_run(const struct mp_leak_scan *scan, struct mp_process *process, mp_layout *layout,
                      const struct mp_exit_state *state, const GArray *threads);

#endif
