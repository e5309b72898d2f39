/* The collector's main loop. */
#ifndef MP_SESSION_COLLECTOR_H
#define MP_SESSION_COLLECTOR_H

#include "core/collector/session/attachment.h"

/* Lets processes in, first `pid`, which runs `program`. `attachment` may be NULL. Returns when the capture is
 * finished. */
void mp_collector_run(struct mp_recording *recording, struct mp_listener *listener,
                      struct mp_attachment *attachment, pid_t pid, const char *program);

#endif
