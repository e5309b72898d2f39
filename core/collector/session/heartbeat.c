#include "core/collector/session/heartbeat.h"

#include <time.h>

/* Less may be only the time between our two looks at the clocks. */
enum { MIN_WORK_NS = 100000 };

#define MAX_IDLE_NS INT64_C(30000000000)

static int64_t read_ns(clockid_t clock)
{
    struct timespec time = {0};
    clock_gettime(clock, &time);
    return time.tv_sec * INT64_C(1000000000) + time.tv_nsec;
}

void mp_heartbeat_beat(struct mp_heartbeat *heartbeat, struct mp_signs_of_life *signs)
{
    int64_t all_cpu_ns = read_ns(CLOCK_PROCESS_CPUTIME_ID);
    int64_t others_cpu_ns = all_cpu_ns - read_ns(CLOCK_THREAD_CPUTIME_ID), now_ns = read_ns(CLOCK_MONOTONIC);
    if (others_cpu_ns > heartbeat->others_cpu_ns + MIN_WORK_NS) {
        *heartbeat = (struct mp_heartbeat){others_cpu_ns, now_ns};
        signs->counters[MP_WHILE_WORKING]++;
    }
    if (now_ns - heartbeat->last_work_ns < MAX_IDLE_NS)
        signs->counters[MP_WHILE_ALIVE]++;
}
