/* GPU zones: from their issue, through timestamps that come late, to rows on the CPU's clock. */
#ifndef MP_COLLECTOR_GPU_H
#define MP_COLLECTOR_GPU_H

#include "core/collector/ledger/processes.h"

/* Applies any MP_NOTE_GPU_* note. */
void mp_gpu_apply(struct mp_ledger *ledger, struct mp_thread *thread, const struct mp_note *note,
                  uint64_t time_ns);

/* Writes the zones that have waited long enough for a calibration. */
void mp_gpu_write(struct mp_ledger *ledger, uint64_t time_ns);

/* Writes the process's remaining zones, and counts those without timestamps as lost. */
void mp_gpu_stop(struct mp_ledger *ledger, struct mp_process *process, uint64_t time_ns);

#endif
