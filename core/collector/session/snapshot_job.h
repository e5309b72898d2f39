/* One snapshot of one process, from its freeze on a thread of its own until nothing is left of its copy. */
#ifndef MP_SESSION_SNAPSHOT_JOB_H
#define MP_SESSION_SNAPSHOT_JOB_H

#include "core/collector/freeze/pause.h"
#include "core/collector/session/process_watch.h"
#include "core/collector/session/request.h"

struct mp_snapshot_wish {
    uint32_t process;
    const char *name, *cause; /* they last until `finished`, as does the lock */
    struct mp_pause_lock *lock;
    bool may_stop_long;
    bool is_for_stop;         /* its verdicts are the last */
    bool ends_recording;      /* at its freeze, so that they cover every block */
    struct mp_request *asker; /* the process's own request, or NULL. It is answered after the freeze. */

    /* Runs once, on the main thread, when the row is queued. `failure` is NULL, or why there is no snapshot.
     */
    void (*finished)(void *context, const char *failure);
    void *context;
};

/* From an ordered call. */
void mp_snapshot_job_start(struct mp_recording *recording, struct mp_process_watch *watch,
                           const struct mp_snapshot_wish *wish, uint64_t time_ns);

#endif
