/* usage: frames ALLOCATIONS. A game's shape: frames of nested zones, a zone for every ten allocations. */
#include "include/memprof.h"
#include "tests/programs/common.h"

enum { THREADS = 4, SLOTS = 4096, JOBS = 16, STEPS = 30, STEP_ALLOCATIONS = 10, KEPT_EVERY = 500 };

static long frame_count;
static pthread_barrier_t frame_end;
static memprof_gpu gpu;

SITE void step(uint64_t *state)
{
    static _Thread_local void *slots[SLOTS];
    MEMPROF_ZONE("step");
    for (int i = 0; i < STEP_ALLOCATIONS; i++) {
        uint64_t random = next_random(state);
        if ((random >> 40) % KEPT_EVERY != 0)
            free(slots[random % SLOTS]);
        slots[random % SLOTS] = keep(malloc(16 + (random >> 32) % 16 * 16));
    }
}

static void *work(void *unused)
{
    static const char *const pools[] = {"entities", "physics", "audio", "render"};
    uint64_t state = (uintptr_t)&state;
    for (long frame = 0; frame < frame_count; frame++) {
        for (int job = 0; job < JOBS; job++) {
            MEMPROF_ZONE("job");
            MEMPROF_POOL(pools[job % 4]);
            for (int i = 0; i < STEPS; i++)
                step(&state);
        }
        if (pthread_barrier_wait(&frame_end) != 0) {
            memprof_plot("frame", (double)frame);
            memprof_gpu_zone pass = memprof_gpu_begin(gpu, NULL, "pass", 0);
            memprof_gpu_end(pass);
            memprof_gpu_times(pass, frame * 1000, frame * 1000 + 500);
            MEMPROF_FRAME();
        }
    }
    return unused;
}

int main(int argc, char **argv)
{
    CHECK(argc == 2 && pthread_barrier_init(&frame_end, NULL, THREADS) == 0);
    frame_count = strtol(argv[1], NULL, 10) / (THREADS * JOBS * STEPS * STEP_ALLOCATIONS) + 1;
    gpu = memprof_gpu_create("gpu", 1, 64);
    run_threads(THREADS, work);
    return 0;
}
