/* The API-neutral core. A scenario that prints gives each zone's name, true start and true duration. */
#include <inttypes.h>
#include <time.h>

#include "header/scenario.h"

/* A GPU clock that reads `first_ticks` at origin_ns. */
struct clock {
    memprof_gpu gpu;
    uint64_t origin_ns, first_ticks, mask;
    double tick_ns;
};

static uint64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
}

static struct clock new_clock(const char *name, double tick_ns, int bits, double speed)
{
    const uint64_t mask = UINT64_MAX >> (64 - bits);
    return (struct clock){memprof_gpu_create(name, tick_ns, bits), now_ns(), mask - 1000, mask,
                          tick_ns / speed};
}

static uint64_t ticks_at(const struct clock *clock, uint64_t time_ns)
{
    return (clock->first_ticks + (uint64_t)((double)(time_ns - clock->origin_ns) / clock->tick_ns)) &
           clock->mask;
}

static void calibrate(const struct clock *clock)
{
    const uint64_t time_ns = now_ns();
    memprof_gpu_calibrate(clock->gpu, ticks_at(clock, time_ns), time_ns);
}

struct timed {
    memprof_gpu_zone zone;
    uint64_t start_ticks, end_ticks;
};

/* A zone that the GPU starts 1 ms after its issue. */
static struct timed issue(const struct clock *clock, int number, uint64_t duration_ns)
{
    char name[16];
    snprintf(name, sizeof name, "%d", number);
    const memprof_gpu_zone zone = memprof_gpu_begin(clock->gpu, NULL, name, 0);
    const uint64_t start_ns = now_ns() + 1000000;
    memprof_gpu_end(zone);
    printf("%s %" PRIu64 " %" PRIu64 "\n", name, start_ns, duration_ns);
    return (struct timed){zone, ticks_at(clock, start_ns), ticks_at(clock, start_ns + duration_ns)};
}

/* The clock runs 2% fast, and wraps at once and then every 0.4 s. Timestamps come late and shuffled. */
static void drifting(void)
{
    enum { ZONES = 100 };
    const struct clock clock = new_clock("drifting", 0.1, 32, 1.02);
    struct timed zones[ZONES];
    uint64_t seed = 1;
    int waiting = 0;
    for (int i = 0; i < ZONES || waiting; i++) {
        if (i % 10 == 0)
            calibrate(&clock);
        if (i < ZONES)
            zones[waiting++] = issue(&clock, i, 1000 + next_random(&seed) % 3000000);
        usleep(i < ZONES ? 6000 : 0);
        if (i >= ZONES || next_random(&seed) % 2) {
            struct timed *late = &zones[next_random(&seed) % waiting];
            memprof_gpu_times(late->zone, late->start_ticks, late->end_ticks);
            *late = zones[--waiting];
        }
    }
}

static void uncalibrated(void)
{
    const struct clock clock = new_clock("uncalibrated", 40, 36, 1);
    for (int i = 0; i < 10; i++) {
        const struct timed timed = issue(&clock, i, 400000);
        usleep(2000);
        memprof_gpu_times(timed.zone, timed.start_ticks, timed.end_ticks);
    }
}

/* As after a suspend: the clock starts again from another value. */
static void restarted(void)
{
    struct clock clock = new_clock("restarted", 1, 64, 1);
    for (int i = 0; i < 6; i++) {
        if (i % 2 == 0)
            clock.first_ticks += i == 2 ? UINT64_C(5000000000000) : -UINT64_C(9000000000000);
        calibrate(&clock);
        const struct timed timed = issue(&clock, i, 400000);
        usleep(20000);
        memprof_gpu_times(timed.zone, timed.start_ticks, timed.end_ticks);
    }
}

static memprof_gpu_zone finish(memprof_gpu_zone zone)
{
    memprof_gpu_end(zone);
    memprof_gpu_times(zone, 1000, 1500);
    return zone;
}

static void *issue_from_a_thread(void *gpu)
{
    memprof_thread_name("recorder");
    finish(memprof_gpu_begin(*(memprof_gpu *)gpu, NULL, "other thread", 0));
    return NULL;
}

static void nesting(void)
{
    memprof_gpu graphics = memprof_gpu_create("graphics", 2, 64);
    const memprof_gpu compute = memprof_gpu_create("compute", 1, 64);
    MEMPROF_FRAME();
    MEMPROF_ZONE("render");
    const memprof_gpu_zone scene = memprof_gpu_begin(graphics, NULL, "scene", 0x123456);
    const memprof_gpu_zone pass = memprof_gpu_begin(graphics, NULL, "pass", 0);
    finish(memprof_gpu_begin(graphics, NULL, "draw", 0));
    finish(memprof_gpu_begin(compute, NULL, "other queue", 0));
    finish(memprof_gpu_begin(graphics, &compute, "other stream", 0));
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, issue_from_a_thread, &graphics) == 0 &&
          pthread_join(thread, NULL) == 0);
    memprof_gpu_end(pass);
    finish(memprof_gpu_begin(graphics, NULL, "second pass", 0));
    MEMPROF_FRAME();
    finish(scene);
    memprof_gpu_times(pass, 1000, 1500);
}

/* The test starts it paused, resumes at the first checkpoint and pauses at the second. */
static void on_demand(void)
{
    const memprof_gpu gpu = memprof_gpu_create("queue", 1, 64);
    memprof_gpu_calibrate(gpu, 0, 0);
    const memprof_gpu_zone early = memprof_gpu_begin(gpu, NULL, "before", 0);
    checkpoint("paused");
    finish(early);
    const memprof_gpu_zone zone = memprof_gpu_begin(gpu, NULL, "during", 0);
    checkpoint("recording");
    finish(zone);
    finish(memprof_gpu_begin(gpu, NULL, "after", 0));
}

static void misuse(void)
{
    CHECK(memprof_gpu_create("no timer", 1, 0) == 0 && memprof_gpu_create("no period", 0, 64) == 0);
    const memprof_gpu gpu = memprof_gpu_create("queue", 1, 64);
    const memprof_gpu_zone unreported = memprof_gpu_begin(gpu, NULL, "unreported", 0);
    memprof_gpu_times(finish(memprof_gpu_begin(gpu, NULL, "reported twice", 0)), 1, 2);
    memprof_gpu_end(unreported);
    memprof_gpu_end(unreported);

    memprof_gpu_drop(memprof_gpu_begin(gpu, NULL, "dropped", 0));
    const memprof_gpu_zone backwards = memprof_gpu_begin(gpu, NULL, "backwards", 0);
    memprof_gpu_end(backwards);
    memprof_gpu_times(backwards, 5000, 4000);
    finish(memprof_gpu_begin(gpu, NULL, "afterwards", 0));
}

SCENARIOS({"drifting", drifting}, {"uncalibrated", uncalibrated}, {"restarted", restarted},
          {"nesting", nesting}, {"on_demand", on_demand}, {"misuse", misuse})
