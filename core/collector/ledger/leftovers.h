/*
 * What becomes of the blocks that a process never freed. Its heir takes over those that it still holds, and
 * those that it has freed count as freed unless the process lost them. The others get the verdicts of its
 * scan at exit, or else of its last snapshot, and stop counting as held and as live. When the capture ends,
 * what the last process of each executable left counts as live again.
 */
#ifndef MP_LEDGER_LEFTOVERS_H
#define MP_LEDGER_LEFTOVERS_H

#include "core/collector/ledger/heap.h"
#include "core/collector/scan/scan.h"

struct mp_leftovers *mp_leftovers_new(struct mp_heap *heap, struct mp_groups *groups);

/* If the capture ends with the process, its blocks stay held and live. */
void mp_leftovers_settle(struct mp_leftovers *leftovers, struct mp_process *process, bool ends_capture,
                         uint64_t time_ns);

/* After the last process. */
void mp_leftovers_finish(struct mp_leftovers *leftovers);

#endif
