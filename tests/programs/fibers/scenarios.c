/* usage: scenarios NAME [COUNT]. Blocks of 1001 bytes and up tell where each step was counted. */
#include <memprof.h>
#include <setjmp.h>
#include <stdbool.h>
#include <ucontext.h>

#include "common.h"

enum { STACK_BYTES = 64 << 10, NAP_US = 20000 };

static ucontext_t scheduler, first, second;
static char stacks[2][STACK_BYTES];
static long count;

static void allocate(size_t size)
{
    free(keep(malloc(size)));
}

static void prepare(ucontext_t *fiber, char *stack, void (*job)(void))
{
    CHECK(getcontext(fiber) == 0);
    fiber->uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK_BYTES};
    fiber->uc_link = &scheduler;
    makecontext(fiber, job, 0);
}

static void resume(ucontext_t *fiber)
{
    CHECK(swapcontext(&scheduler, fiber) == 0);
}

static void yield(ucontext_t *fiber)
{
    CHECK(swapcontext(fiber, &scheduler) == 0);
}

static void texture_job(void)
{
    MEMPROF_POOL("image");
    allocate(1001);
    yield(&first);
    allocate(1004);
}

static void sound_job(void)
{
    MEMPROF_POOL("audio");
    allocate(1002);
    yield(&second);
    allocate(1005);
}

static void pools(void)
{
    prepare(&first, stacks[0], texture_job);
    prepare(&second, stacks[1], sound_job);
    resume(&first);
    resume(&second);
    allocate(1003);
    resume(&first);
    resume(&second);
    allocate(1006);
}

static void loading_job(void)
{
    MEMPROF_ZONE("load");
    MEMPROF_POOL("image");
    {
        MEMPROF_ZONE("read");
        allocate(1001);
        usleep(NAP_US);
        yield(&first);
    }
    MEMPROF_ZONE("decode");
    allocate(1003);
    usleep(NAP_US);
}

/* The fiber runs for two naps, and is suspended for three. */
static void loading(void)
{
    MEMPROF_ZONE("schedule");
    prepare(&first, stacks[0], loading_job);
    resume(&first);
    allocate(1002);
    usleep(3 * NAP_US);
    resume(&first);
    allocate(1004);
}

static memprof_zone moving_zone;

static void *run_second_half(void *unused)
{
    memprof_thread_name("second half");
    memprof_fiber_enter("<b>job</b> 7");
    allocate(1003);
    usleep(NAP_US);
    memprof_zone_end(moving_zone);
    memprof_fiber_leave();
    allocate(1004);
    return unused;
}

static void *run_first_half(void *unused)
{
    memprof_fiber_enter("<b>job</b> 7");
    memprof_pool_enter("image");
    moving_zone = MEMPROF_ZONE_BEGIN("load");
    allocate(1001);
    usleep(NAP_US);
    memprof_fiber_leave();
    return unused;
}

static void *use_zones(void *unused)
{
    MEMPROF_ZONE("request");
    return unused;
}

/* It outlives its first thread, and `count` more. */
static void named(void)
{
    run_threads(1, run_first_half);
    allocate(1002);
    for (long i = 0; i < count; i++)
        run_threads(1, use_zones);
    usleep(NAP_US);
    run_threads(1, run_second_half);
}

/* Overwrites whatever a call of swapcontext has left on the stack. */
static OPAQUE void scribble(void)
{
    char bytes[4096];
    memset(bytes, 0xff, sizeof bytes);
    keep(bytes);
}

static void return_at_once(void)
{
}

static void resumed_twice(void)
{
    static volatile int rounds;
    MEMPROF_POOL("image");
    prepare(&first, stacks[0], return_at_once);
    CHECK(swapcontext(&scheduler, &first) == 0);
    allocate(1001 + rounds);
    scribble();
    if (++rounds < 3) {
        memprof_pool_enter("jumped out of");
        second = scheduler;
        setcontext(&second);
    }
}

static void forking_job(void)
{
    MEMPROF_POOL("image");
    MEMPROF_ZONE("before");
    pid_t pid = fork();
    if (pid != 0) {
        reap(pid);
        return;
    }
    {
        MEMPROF_ZONE("child");
        allocate(1001);
        yield(&first);
        allocate(1003);
    }
    exit(0);
}

static void forked(void)
{
    const pid_t parent = getpid();
    prepare(&first, stacks[0], forking_job);
    resume(&first);
    if (getpid() == parent)
        return;
    allocate(1002);
    resume(&first);
}

static jmp_buf in_scheduler, in_fiber, on_error;

static void jumping_job(void)
{
    MEMPROF_ZONE("job");
    if (!_setjmp(on_error))
        _longjmp(on_error, 1);
    allocate(1001);
    if (!_setjmp(in_fiber))
        _longjmp(in_scheduler, 1);
}

/* Only the start of the fiber goes through a context. */
static void started_then_jumps(void)
{
    MEMPROF_POOL("image");
    MEMPROF_ZONE("schedule");
    prepare(&first, stacks[0], jumping_job);
    if (!_setjmp(in_scheduler))
        resume(&first);
    allocate(1002);
}

static void jumped_out(void)
{
    MEMPROF_POOL("level");
    {
        MEMPROF_POOL("image");
        if (!setjmp(on_error)) {
            MEMPROF_POOL("audio");
            allocate(1001);
            longjmp(on_error, 1);
        }
    }
    allocate(1002);
}

static void *leave_anothers_pool(void *outer)
{
    MEMPROF_POOL("audio");
    memprof_pool_leave(*(uint32_t *)outer);
    allocate(1002);
    return NULL;
}

static void left_elsewhere(void)
{
    MEMPROF_POOL("level");
    uint32_t outer = memprof_pool_enter("image");
    allocate(1001);
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, leave_anothers_pool, &outer) == 0 && pthread_join(thread, NULL) == 0);
    allocate(1003);
}

static void endless_job(void)
{
    for (;;) {
        MEMPROF_ZONE("job");
        MEMPROF_POOL("image");
        allocate(1001);
        yield(&first);
        allocate(1001);
    }
}

static void short_job(void)
{
    MEMPROF_ZONE("job");
    MEMPROF_POOL("image");
    yield(&second);
    allocate(1001);
}

/* Each job is a fiber: a named one, one that finishes, and one that is abandoned. */
static void many_jobs(void)
{
    MEMPROF_POOL("level");
    for (long i = 0; i < count; i++) {
        char name[32];
        snprintf(name, sizeof name, "job %ld", i);
        memprof_fiber_enter(name);
        memprof_zone_end(MEMPROF_ZONE_BEGIN("named job"));
        memprof_fiber_leave();
        prepare(&first, stacks[0], endless_job);
        prepare(&second, stacks[1], short_job);
        resume(&second);
        resume(&first);
        resume(&second);
    }
    allocate(1002);
}

/* None is ever resumed. */
static void many_abandoned(void)
{
    MEMPROF_POOL("level");
    for (long i = 0; i < count; i++) {
        char name[32];
        snprintf(name, sizeof name, "job %ld", i);
        memprof_fiber_enter(name);
        memprof_pool_enter("image");
        (void)MEMPROF_ZONE_BEGIN("job");
        memprof_fiber_leave();
    }
    allocate(1001);
    {
        MEMPROF_POOL("audio");
        allocate(1002);
    }
    allocate(1003);
}

/* Jobs take random steps in turn on one stack, unseen, as coroutines do. */
static void interleaved(void)
{
    enum { JOBS = 50 };
    static struct {
        memprof_zone outer, inner;
        int step;
    } jobs[JOBS], *job;
    uint64_t state = 1;
    MEMPROF_ZONE("loop");
    for (long i = 0; i < count; i++) {
        job = &jobs[next_random(&state) % JOBS];
        int step = job->step++ % 4;
        if (step == 0)
            job->outer = MEMPROF_ZONE_BEGIN("request");
        else if (step == 1)
            job->inner = MEMPROF_ZONE_BEGIN("read");
        else
            memprof_zone_end(step == 2 ? job->inner : job->outer);
        printf("%d %d\n", (int)(job - jobs), step);
    }
}

static void serving_job(void)
{
    for (;;) {
        checkpoint("ready");
        if (count-- == 0)
            exit(0);
        MEMPROF_ZONE("job");
        MEMPROF_POOL("image");
        allocate(1001);
        yield(&first);
        allocate(1003);
    }
}

/* It waits on a fiber for each of `count` rounds. */
static void served(void)
{
    prepare(&first, stacks[0], serving_job);
    for (resume(&first);; resume(&first)) {
        MEMPROF_ZONE("schedule");
        allocate(1002);
    }
}

int main(int argc, char **argv)
{
#define SCENARIO(name) \
    { \
#name, name \
    }
    static const struct {
        const char *name;
        void (*run)(void);
    } scenarios[] = {SCENARIO(pools),          SCENARIO(loading),        SCENARIO(named),
                     SCENARIO(resumed_twice),  SCENARIO(forked),         SCENARIO(started_then_jumps),
                     SCENARIO(jumped_out),     SCENARIO(left_elsewhere), SCENARIO(many_jobs),
                     SCENARIO(many_abandoned), SCENARIO(served),         SCENARIO(interleaved)};
    CHECK(argc >= 2);
    count = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
    for (size_t i = 0; i < sizeof scenarios / sizeof *scenarios; i++) {
        if (strcmp(argv[1], scenarios[i].name) == 0) {
            scenarios[i].run();
            return 0;
        }
    }
    return 2;
}
