/* A process that waits inside exit, for its leak scan and its end in the ledger. */
#ifndef MP_SESSION_EXITS_H
#define MP_SESSION_EXITS_H

#include "core/collector/session/file_requests.h"
#include "core/collector/session/process_watch.h"

struct mp_exits *mp_exits_new(struct mp_recording *recording, struct mp_process_watch *watch,
                              struct mp_file_requests *files);

/* Answers an MP_REQUEST_EXIT. */
void mp_exits_take(struct mp_exits *exits, struct mp_request *request);

#endif
