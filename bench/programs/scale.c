/*
 * usage: scale events|frames|kept|long-lived|live|stacks|threads|zones|fibers|counter COUNT. Grows in one
 * dimension at a time. Its last act is to write the time of CLOCK_MONOTONIC to stderr.
 */
#include "include/memprof.h"
#include "tests/programs/common.h"
#include "wire/arch.h"

enum { SLOTS = 4096, EVENTS_PER_FRAME = 2000, EVENTS_PER_THREAD = 20000 };
enum { LONG_LIVED_SLOTS = 1 << 17, LEAKED_EVERY = 500 };

SITE void replace_block(void **slot, size_t size)
{
    free(*slot);
    *slot = keep(malloc(size));
}

static void churn(long events)
{
    static _Thread_local void *slots[SLOTS];
    static _Thread_local uint64_t state;
    for (long i = 0; i < events / 2; i++) {
        uint64_t random = next_random(&state);
        replace_block(&slots[random % SLOTS], 16 + (random >> 32) % 16 * 16);
    }
}

static void run_frames(long events)
{
    for (long frame = 0; frame < events / EVENTS_PER_FRAME; frame++) {
        for (int part = 0; part < 4; part++) {
            MEMPROF_ZONE("update");
            MEMPROF_POOL("entities");
            churn(EVENTS_PER_FRAME / 4);
        }
        keep(malloc(100));
        MEMPROF_FRAME();
    }
}

/* Most blocks outlive their chunk, and every chunk has some that are never freed: the worst for live_at. */
static void leak_throughout(long events)
{
    static void *slots[LONG_LIVED_SLOTS];
    uint64_t state = 0;
    for (long i = 0; i < events / 2; i++) {
        uint64_t random = next_random(&state);
        if (i % LEAKED_EVERY == 0)
            slots[random % LONG_LIVED_SLOTS] = NULL;
        replace_block(&slots[random % LONG_LIVED_SLOTS], 16 + (random >> 32) % 16 * 16);
    }
}

static void run_zones(long count)
{
    for (long i = 0; i < count / 2; i++) {
        MEMPROF_ZONE("outer");
        MEMPROF_ZONE("inner");
    }
}

static void **last;

static void keep_blocks(long count)
{
    for (long i = 0; i < count; i++) {
        void **block = keep(malloc(24));
        *block = last;
        last = block;
    }
    keep(&last);
}

static void hold_blocks(long count)
{
    keep_blocks(count);
    while (last) {
        void **next = *last;
        free(last);
        last = next;
    }
}

/* Three calls among 64 functions, chosen by the digits of `path`, make 262,144 different stacks. */
typedef void step_function(long path, int depth);
static step_function *const steps[64];

#define EIGHT(each, high) \
    each(high##0) each(high##1) each(high##2) each(high##3) each(high##4) each(high##5) each(high##6) \
        each(high##7)
#define ALL_STEPS(each) \
    EIGHT(each, 0) \
    EIGHT(each, 1) EIGHT(each, 2) EIGHT(each, 3) EIGHT(each, 4) EIGHT(each, 5) EIGHT(each, 6) EIGHT(each, 7)
#define NAME_STEP(digits) step_##digits,
#define DEFINE_STEP(digits) \
    static SITE void step_##digits(long path, int depth) \
    { \
        if (depth == 3) \
            free(keep(malloc(32))); \
        else \
            steps[path % 64](path / 64, depth + 1); \
        keep(&path); \
    }

ALL_STEPS(DEFINE_STEP)
static step_function *const steps[64] = {ALL_STEPS(NAME_STEP)};

static void visit_stacks(long count)
{
    for (int round = 0; round < 10; round++) {
        for (long path = 0; path < count; path++)
            steps[path % 64](path / 64, 1);
        MEMPROF_FRAME();
    }
}

static pthread_barrier_t all_alive;

static void *work(void *unused)
{
    void *block = NULL;
    for (int i = 0; i < EVENTS_PER_THREAD / 2; i++)
        replace_block(&block, 64);
    pthread_barrier_wait(&all_alive);
    free(block);
    return unused;
}

/* What a zone cannot do without. */
static void read_counter(long count)
{
    for (long i = 0; i < count; i++) {
        mp_counter();
        mp_counter();
    }
}

/* Each job is a fiber with a name of its own, and waits once while 100 others start. */
static void run_fibers(long count)
{
    enum { AT_ONCE = 100 };
    static struct {
        char name[32];
        memprof_zone zone;
        uint32_t outer_pool;
    } jobs[AT_ONCE], *job;
    for (long i = 0; i < count + AT_ONCE; i++) {
        job = &jobs[i % AT_ONCE];
        if (i >= AT_ONCE) {
            memprof_fiber_enter(job->name);
            free(keep(malloc(100)));
            memprof_pool_leave(job->outer_pool);
            memprof_zone_end(job->zone);
        }
        if (i < count) {
            snprintf(job->name, sizeof job->name, "job %ld", i);
            memprof_fiber_enter(job->name);
            job->zone = MEMPROF_ZONE_BEGIN("job");
            job->outer_pool = memprof_pool_enter("jobs");
        }
        memprof_fiber_leave();
    }
}

static void start_threads(long count)
{
    CHECK(pthread_barrier_init(&all_alive, NULL, count) == 0);
    run_threads((int)count, work);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(long count);
    } dimensions[] = {
        {"events", churn},         {"frames", run_frames},   {"long-lived", leak_throughout},
        {"live", hold_blocks},     {"stacks", visit_stacks}, {"threads", start_threads},
        {"zones", run_zones},      {"kept", keep_blocks},    {"fibers", run_fibers},
        {"counter", read_counter},
    };
    CHECK(argc == 3);
    for (size_t i = 0; i < sizeof dimensions / sizeof *dimensions; i++) {
        if (strcmp(argv[1], dimensions[i].name) == 0) {
            dimensions[i].run(strtol(argv[2], NULL, 10));
            struct timespec now;
            clock_gettime(CLOCK_MONOTONIC, &now);
            fprintf(stderr, "%ld.%09ld\n", (long)now.tv_sec, now.tv_nsec);
            return 0;
        }
    }
    return 2;
}
