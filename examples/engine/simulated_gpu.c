#include <unistd.h>

#include "engine.h"

#define DRIFT 1.0002
#define LATENCY_NS 2000000

static uint64_t idle_ns; /* when the queue will have run everything given to it */

static uint32_t ticks_at(uint64_t time_ns)
{
    return (uint32_t)(uint64_t)((double)time_ns * DRIFT / GPU_TICK_NS);
}

uint32_t gpu_read_clock(void)
{
    return ticks_at(now_ns());
}

void gpu_draw(unsigned microseconds)
{
    const uint64_t earliest_ns = now_ns() + LATENCY_NS;
    idle_ns = (idle_ns > earliest_ns ? idle_ns : earliest_ns) + microseconds * UINT64_C(1000);
}

struct gpu_query gpu_write_timestamp(void)
{
    gpu_draw(1);
    return (struct gpu_query){.ready_ns = idle_ns, .ticks = ticks_at(idle_ns)};
}

int gpu_query_ready(const struct gpu_query *query)
{
    return now_ns() >= query->ready_ns;
}

void gpu_finish(void)
{
    while (now_ns() < idle_ns)
        usleep(500);
}
