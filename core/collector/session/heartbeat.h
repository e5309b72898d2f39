/* The slower signs of life of wire/patience.h. */
#ifndef MP_SESSION_HEARTBEAT_H
#define MP_SESSION_HEARTBEAT_H

#include "wire/patience.h"

enum { MP_HEARTBEAT_MS = 100 };

/* Starts zeroed. */
struct mp_heartbeat {
    int64_t others_cpu_ns; /* of the collector's other threads */
    int64_t last_work_ns;
};

/* Call it at least every MP_HEARTBEAT_MS, always from one thread that waits for no other. */
void mp_heartbeat_beat(struct mp_heartbeat *heartbeat, struct mp_signs_of_life *signs);

#endif
