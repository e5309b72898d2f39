/* Frames with one long hitch, many threads with zones, and a GPU context that two threads submit to. */
#include <memprof.h>
#include <time.h>

#include "common.h"

enum { FRAMES = 400, HITCH = 123, CROWD = 40 };

#define MILLISECOND_NS UINT64_C(1000000)

static memprof_gpu gpu;
static uint64_t began_ns;

/* The GPU's clock is the CPU's. */
static void submit(const char *name, uint64_t start_ns, uint64_t duration_ns)
{
    memprof_gpu_zone zone = memprof_gpu_begin(gpu, NULL, name, 0x0000ff);
    memprof_gpu_end(zone);
    memprof_gpu_times(zone, start_ns, start_ns + duration_ns);
}

static void *upload(void *unused)
{
    submit("upload", began_ns + 150 * MILLISECOND_NS, 20 * MILLISECOND_NS);
    return unused;
}

static void *idle(void *unused)
{
    MEMPROF_ZONE("idle");
    return unused;
}

static void *straggle(void *unused)
{
    MEMPROF_ZONE("straggler");
    usleep(1000);
    return unused;
}

int main(int argc, char **argv)
{
    if (argc > 1)
        checkpoint(argv[1]);
    memprof_thread_name("main");
    gpu = memprof_gpu_create("queue", 1, 64);
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    began_ns = (uint64_t)now.tv_sec * 1000 * MILLISECOND_NS + (uint64_t)now.tv_nsec;
    memprof_gpu_calibrate(gpu, began_ns, began_ns);
    submit("first draw", began_ns + 10 * MILLISECOND_NS, MILLISECOND_NS);
    run_threads(1, upload);
    for (int frame = 0; frame < FRAMES; frame++) {
        {
            MEMPROF_ZONE("frame");
            {
                MEMPROF_ZONE_COLOR("update", 0xff0000);
                usleep(frame == HITCH ? 900000 : 100);
            }
            MEMPROF_ZONE_COLOR("render", 0x00ff00);
            if (frame == HITCH)
                submit("shadows", began_ns + 200 * MILLISECOND_NS, 7 * MILLISECOND_NS);
            usleep(100);
        }
        MEMPROF_FRAME();
    }
    run_threads(CROWD, idle);
    run_threads(1, straggle);
    if (argc > 1)
        checkpoint(argv[1]);
    return 0;
}
