/* The collector's main loop. */
#ifndef MP_SESSION_COLLECTOR_H
#define MP_SESSION_COLLECTOR_H

#include "core/collector/session/recording.h"

/* Returns when the capture is finished. `control_id` is that of the control segment. */
void mp_collector_run(struct mp_recording *recording, int control_id);

#endif
