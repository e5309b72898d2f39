/* What each call of memprof.h and TracyC.h costs the thread that makes it, in nanoseconds. macros.sh runs it.
 */
#define TRACY_ENABLE
#include <memprof.h>
#include <memprof/compat/TracyC.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <ucontext.h>

#include "wire/arch.h"

enum { ROUNDS = 9 };

static uint64_t cpu_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
}

static int by_value(const void *left, const void *right)
{
    return (*(const double *)left > *(const double *)right) -
           (*(const double *)left < *(const double *)right);
}

/* Prints the median round. The barrier makes every pass test for the shim anew, as scattered calls would. */
#define MEASURE(label, count, ...) \
    do { \
        double round_ns[ROUNDS]; \
        for (int round = 0; round < ROUNDS; round++) { \
            const uint64_t start_ns = cpu_ns(); \
            for (int i = 0; i < (count); i++) { \
                __VA_ARGS__; \
                __asm__ volatile("" ::: "memory"); \
            } \
            round_ns[round] = (double)(cpu_ns() - start_ns) / (count); \
        } \
        qsort(round_ns, ROUNDS, sizeof *round_ns, by_value); \
        printf("%s\t%.1f\n", label, round_ns[ROUNDS / 2]); \
    } while (0)

/* Rarer calls each become a row of SQLite, so fewer of them are made. */
enum { MANY = 200000, FEW = 10000 };

static void measure_zones(void)
{
    static char name[] = "run-time name";
    MEASURE("empty loop", MANY, (void)0);
    MEASURE("two reads of the cycle counter", MANY, mp_counter(); mp_counter());
    MEASURE("MEMPROF_ZONE", MANY, MEMPROF_ZONE("literal"));
    MEASURE("MEMPROF_ZONE, run-time name", MANY, MEMPROF_ZONE(name));
    MEASURE("MEMPROF_ZONE, changing name", MANY, name[0] = (char)('A' + i % 16); MEMPROF_ZONE(name));
    MEASURE("MEMPROF_ZONE_BEGIN, memprof_zone_end", MANY, memprof_zone_end(MEMPROF_ZONE_BEGIN("begun")));
    MEASURE("zone with memprof_zone_name", FEW, MEMPROF_ZONE_AS(zone, "named");
            memprof_zone_name(zone, name));
    MEASURE("zone with memprof_zone_text", FEW, MEMPROF_ZONE_AS(zone, "text"); memprof_zone_text(zone, name));
    MEASURE("zone with memprof_zone_value", FEW, MEMPROF_ZONE_AS(zone, "value"); memprof_zone_value(zone, i));
    MEASURE("zone with memprof_zone_color", FEW, MEMPROF_ZONE_AS(zone, "color"); memprof_zone_color(zone, i));
}

static void measure_tracy(void)
{
    static const struct ___tracy_source_location_data at = {"located", __func__, __FILE__, __LINE__, 0};
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    TracyCLockCtx lock;
    TracyCLockAnnounce(lock);
    MEASURE("___tracy_emit_zone_begin, _end", MANY, ___tracy_emit_zone_end(___tracy_emit_zone_begin(&at, 1)));
    MEASURE("the same with ___tracy_alloc_srcloc_name", MANY,
            uint64_t made = ___tracy_alloc_srcloc_name(7, "scripts/ai.lua", 14, "think", 5, "plan", 4, 0);
            ___tracy_emit_zone_end(___tracy_emit_zone_begin_alloc(made, 1)));
    MEASURE("zone with TracyCZoneName", FEW, TracyCZoneN(zone, "named", 1);
            TracyCZoneName(zone, "renamed", 7); TracyCZoneEnd(zone));
    MEASURE("a free mutex, locked and unlocked", MANY, pthread_mutex_lock(&mutex);
            pthread_mutex_unlock(&mutex));
    MEASURE("the same with TracyCLock*", MANY, TracyCLockBeforeLock(lock); pthread_mutex_lock(&mutex);
            TracyCLockAfterLock(lock); pthread_mutex_unlock(&mutex); TracyCLockAfterUnlock(lock));
    TracyCLockTerminate(lock);
}

static void measure_pools(void)
{
    static char arena[64];
    void *block = malloc(64);
    MEASURE("MEMPROF_POOL", MANY, MEMPROF_POOL("image"));
    MEASURE("memprof_tag", FEW, memprof_tag(block, i % 2 ? "image" : "vertex"));
    MEASURE("memprof_track_alloc, _free", MANY, memprof_track_alloc("volume", arena, 64);
            memprof_track_free("volume", arena));
    MEASURE("memprof_track_alloc, _discard", FEW, memprof_track_alloc("volume", arena, 64);
            memprof_track_discard("volume"));
    free(block);
}

static ucontext_t scheduler, fiber;

static void yield_in_zone(void)
{
    MEMPROF_ZONE("job");
    MEMPROF_POOL("image");
    for (;;)
        swapcontext(&fiber, &scheduler);
}

/* Each switches to a fiber that waits in a zone and a pool scope, and back. */
static void measure_fibers(void)
{
    static char stack[64 << 10];
    memprof_fiber_enter("job 7");
    const memprof_zone zone = MEMPROF_ZONE_BEGIN("job");
    const uint32_t outer = memprof_pool_enter("image");
    memprof_fiber_leave();
    MEASURE("memprof_fiber_enter, _leave", MANY, memprof_fiber_enter("job 7"); memprof_fiber_leave());
    memprof_fiber_enter("job 7");
    memprof_pool_leave(outer);
    memprof_zone_end(zone);
    memprof_fiber_leave();

    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    makecontext(&fiber, yield_in_zone, 0);
    MEASURE("swapcontext, there and back", FEW, swapcontext(&scheduler, &fiber));
}

static void measure_the_rest(void)
{
    memprof_zone_times zones[16];
    memprof_pool_totals pools[16];
    const memprof_gpu gpu = memprof_gpu_create("queue", 1, 64);
    MEASURE("MEMPROF_FRAME", FEW, MEMPROF_FRAME());
    MEASURE("memprof_frame_start, _end", FEW, memprof_frame_start("set"); memprof_frame_end("set"));
    MEASURE("memprof_message", FEW, memprof_message("level loaded"));
    MEASURE("memprof_plot", FEW, memprof_plot("triangles", i));
    MEASURE("memprof_gpu_begin, _end, _times", FEW,
            memprof_gpu_zone zone = memprof_gpu_begin(gpu, NULL, "pass", 0);
            memprof_gpu_end(zone); memprof_gpu_times(zone, i, i + 1));
    MEASURE("memprof_read_zones", 100, memprof_read_zones(zones, 16));
    MEASURE("memprof_read_pools", 100, memprof_read_pools(pools, 16));
}

int main(void)
{
    measure_zones();
    measure_tracy();
    measure_pools();
    measure_fibers();
    measure_the_rest();
    return 0;
}
