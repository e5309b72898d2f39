/* Ending a recording whose processes run on. All of it runs on the main thread. */
#ifndef MP_SESSION_STOPPING_H
#define MP_SESSION_STOPPING_H

#include "core/collector/session/attachment.h"
#include "core/collector/session/snapshots.h"

struct mp_stopping {
    struct mp_recording *recording;
    struct mp_listener *listener;
    struct mp_process_watch *watch;
    struct mp_snapshots *snapshots;
    struct mp_attachment *attachment; /* or NULL */
    GQueue requests;
    bool has_begun;
};

/* Takes an MP_REQUEST_STOP. */
void mp_stopping_take(struct mp_stopping *stopping, struct mp_request *request);

/* Goes on with it. An attached recording also stops when `memprof attach` is gone. */
void mp_stopping_poll(struct mp_stopping *stopping);

/* Once the capture is finished, for whatever reason: tells the processes, detaches, and answers. */
void mp_stopping_end(struct mp_stopping *stopping);

#endif
