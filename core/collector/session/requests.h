/* Answers the requests of processes and commands. */
#ifndef MP_SESSION_REQUESTS_H
#define MP_SESSION_REQUESTS_H

#include "core/collector/session/snapshots.h"

struct mp_requests *mp_requests_new(struct mp_recording *recording, struct mp_process_watch *watch,
                                    struct mp_snapshots *snapshots);

/* Answers it now or later. */
void mp_requests_take(struct mp_requests *requests, struct mp_request *request);

#endif
