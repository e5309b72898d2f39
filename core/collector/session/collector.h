/* The collector's main loop. */
#ifndef MP_SESSION_COLLECTOR_H
#define MP_SESSION_COLLECTOR_H

#include "core/collector/session/listener.h"
#include "core/collector/session/recording.h"

/* Lets processes in, first `pid`, which runs `program`. Returns when the capture is finished. */
void mp_collector_run(struct mp_recording *recording, struct mp_listener *listener, pid_t pid,
                      const char *program);

#endif
