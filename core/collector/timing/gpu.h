/* GPU zones: from their issue, through timestamps that come late, to rows on the CPU's clock. */
#ifndef MP_TIMING_GPU_H
#define MP_TIMING_GPU_H

#include "core/collector/intake/event.h"
#include "core/collector/names.h"
#include "core/collector/problems.h"
#include "core/store/rows.h"

/* What all processes share. */
struct mp_gpu_log {
    struct mp_store *store;
    struct mp_name_cache *names;
    struct mp_problems *problems;
    uint64_t zero_monotonic_ns; /* CLOCK_MONOTONIC at time 0 */
    bool attaches;              /* so contexts and zones may be older than the recording */
    uint32_t context_count;
    uint64_t zone_count;
};

/* One process's contexts and zones. */
struct mp_gpu *mp_gpu_new(struct mp_gpu_log *log, uint32_t process_id);

/* Applies any MP_NOTE_GPU_* note. `issuer` is the thread that wrote it, with its CPU zone and frame. */
void mp_gpu_apply(struct mp_gpu *gpu, const struct mp_context_row *issuer, const struct mp_note *note,
                  uint64_t time_ns);

/* Writes the zones that have waited long enough for a calibration. */
void mp_gpu_write(struct mp_gpu *gpu, uint64_t time_ns);

/* Writes the remaining zones, counts those without timestamps as lost, and frees `gpu`. */
void mp_gpu_end(struct mp_gpu *gpu, uint64_t time_ns);

#endif
