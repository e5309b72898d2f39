/* Freezing a running process for a scan: stop its threads, have it copy itself, and let it go on. */
#ifndef MP_FREEZE_FREEZE_H
#define MP_FREEZE_FREEZE_H

#include "core/collector/freeze/pause.h"
#include "core/collector/scan/frozen.h"

struct mp_freeze_order {
    struct mp_pause_target target; /* its context is that of the functions below too */
    pid_t own_pid;                 /* in its own pid namespace */
    uint64_t guide;                /* the address of its struct mp_freeze_guide */
    GArray *shim_memory;           /* an address set */
    uint64_t block_count;

    const struct mp_exit_state *asker; /* NULL unless one of its threads waits for this */
    uint64_t signal_context;           /* that thread's, if a signal is about to kill the process; or 0 */
    bool may_stop_long;                /* without a copy, it stands still for the whole scan */
    bool has_recorded_parent;          /* which might come to adopt an orphan */

    _Atomic uint64_t *pause_ns; /* is set by the time that the scan has released the process */

    char **suppressions; /* gets what its __lsan_default_suppressions gives, if a copy can tell */

    /* It stands still during the first, and has been let go by the second. */
    void (*frozen)(void *context, const struct mp_frozen_process *process);
    void (*resumed)(void *context);
};

/*
 * Returns NULL once the scan has released the process and nothing is left of the copy. Or else it calls
 * neither function, and returns the reason, which the caller frees. The calling thread must end after it.
 */
char *mp_freeze(const struct mp_freeze_order *order);

#endif
