/* When snapshots are taken, and of which processes. All of it runs on the main thread. */
#ifndef MP_SESSION_SNAPSHOTS_H
#define MP_SESSION_SNAPSHOTS_H

#include "core/collector/session/process_watch.h"
#include "core/collector/session/request.h"

struct mp_snapshots *mp_snapshots_new(struct mp_recording *recording, struct mp_process_watch *watch);

/* Answers an MP_REQUEST_SNAPSHOT, _OWN_SNAPSHOT or _FATAL_SIGNAL. */
void mp_snapshots_take(struct mp_snapshots *snapshots, struct mp_request *request);

/* Whether signals have ended all processes, so that the capture is finished once they have their verdicts. */
bool mp_snapshots_are_last(const struct mp_snapshots *snapshots);

/* Starts those that the options ask for. Call it before each pass. */
void mp_snapshots_poll(struct mp_snapshots *snapshots, uint64_t now_ns);

#endif
