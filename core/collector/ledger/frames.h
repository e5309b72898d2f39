/* Frames and named frame sets. */
#ifndef MP_COLLECTOR_FRAMES_H
#define MP_COLLECTOR_FRAMES_H

#include <memprof.h>

#include "core/collector/ledger/processes.h"

/* `set` is a name from the name cache, or NULL for the main set. */
void mp_frames_mark(struct mp_ledger *ledger, struct mp_process *process, const char *set,
                    enum memprof_frame_edge edge, uint64_t time_ns);

#endif
