/* A small game loop with known numbers. usage: budget_scene [EXTRA], where EXTRA blocks more are lost. */
#include <math.h>
#include <memprof.h>

#include "common.h"

#define HOSTILE "</text>]]><script>\"a\\b\"\n\xff;"

LEAK_AND_CHURN(100, 64)

enum { FRAMES = 10, BUSY_FRAME = 6 };

void *volatile cache;

SITE void fill_cache(void)
{
    cache = malloc(5000);
}

static inline __attribute__((always_inline)) void *new_pixels(void)
{
    return keep(malloc(1 << 20));
}

SITE void decode_image(void)
{
    MEMPROF_POOL("image");
    void *pixels = new_pixels();
    free(keep(malloc(3000)));
    free(pixels);
}

SITE void spawn_particles(int count)
{
    MEMPROF_ZONE("particles");
    MEMPROF_POOL("particles");
    while (count-- > 0)
        free(keep(malloc(200)));
}

/* The second zone starts inside the first and ends after it. */
static void draw(memprof_gpu gpu, uint64_t ticks)
{
    MEMPROF_ZONE("draw");
    for (int pass = 0; pass < 2; pass++) {
        memprof_gpu_zone zone = memprof_gpu_begin(gpu, NULL, pass ? "light" : "shadow", 0);
        memprof_gpu_end(zone);
        memprof_gpu_times(zone, ticks + 1000 * pass, ticks + 1000 * pass + 1500);
    }
}

static void *load(void *unused)
{
    memprof_thread_name("loader");
    MEMPROF_ZONE(HOSTILE);
    memprof_message(HOSTILE);
    decode_image();
    return unused;
}

int main(int argc, char **argv)
{
    static char arena[1 << 12];
    memprof_track_alloc("arena", arena, sizeof arena);
    memprof_gpu gpu = memprof_gpu_create("queue", 1, 64);
    memprof_gpu_calibrate(gpu, 0, 0);
    fill_cache();
    leak_here(7 + (argc > 1 ? atoi(argv[1]) : 0));
    run_threads(1, load);
    for (int frame = 0; frame < FRAMES; frame++) {
        MEMPROF_ZONE_AS(update, "update");
        memprof_zone_value(update, frame);
        churn_here(2);
        spawn_particles(frame == BUSY_FRAME ? 9 : 1);
        draw(gpu, 10000 * (frame + 1));
        memprof_plot("speed", frame == 0 ? INFINITY : frame / 2.0);
        MEMPROF_FRAME();
    }
    return 0;
}
