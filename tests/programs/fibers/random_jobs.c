/*
 * usage: random_jobs contexts|names|both SEED STEPS. Threads take turns to run fibers, which do random things
 * and say what. `contexts` switches by swapcontext, `names` only announces switches, and `both` does both.
 */
#include <memprof.h>
#include <semaphore.h>
#include <stdbool.h>
#include <ucontext.h>

#include "common.h"

enum { THREADS = 3, FIBERS = 12, DEEPEST = 5, STACK_BYTES = 64 << 10, FIRST_SIZE = 10000 };

static struct strand {
    char name[32];
    memprof_zone zones[DEEPEST];
    uint32_t pools[DEEPEST];
    int zone_count, pool_count;
    bool is_alive;
    ucontext_t context;
} threads[THREADS], fibers[FIBERS], *current;

static char stacks[FIBERS][STACK_BYTES];
static ucontext_t scheduler;
static sem_t turns[THREADS];
static bool uses_contexts, uses_names;
static uint64_t state;
static long steps_left, job_count, block_count;

static int below(int limit)
{
    return (int)(next_random(&state) % (uint64_t)limit);
}

static void end_zone(void)
{
    memprof_zone_end(current->zones[--current->zone_count]);
    puts("end");
}

static void leave_pool(void)
{
    memprof_pool_leave(current->pools[--current->pool_count]);
    puts("leave");
}

static void work(void)
{
    static const char *const names[] = {"a", "b", "c"};
    for (int count = below(6); count > 0; count--, steps_left--) {
        const char *name = names[below(3)];
        int choice = below(7);
        if (choice <= 1 && current->zone_count < DEEPEST) {
            current->zones[current->zone_count++] = MEMPROF_ZONE_BEGIN(name);
            printf("begin %s\n", name);
        } else if (choice == 2 && current->zone_count) {
            end_zone();
        } else if (choice == 3 && current->pool_count < DEEPEST) {
            current->pools[current->pool_count++] = memprof_pool_enter(name);
            printf("enter %s\n", name);
        } else if (choice == 4 && current->pool_count) {
            leave_pool();
        } else {
            free(keep(malloc(FIRST_SIZE + block_count++)));
            puts("allocate");
        }
    }
}

static void finish(void)
{
    while (current->zone_count)
        end_zone();
    while (current->pool_count)
        leave_pool();
    current->is_alive = false;
}

static void job(void);

/* Any fiber, or a new one on the stack of one that has finished, or is now abandoned. */
static struct strand *choose_fiber(void)
{
    struct strand *fiber = &fibers[below(FIBERS)];
    if (fiber == current || (fiber->is_alive && below(12)))
        return fiber;
    *fiber = (struct strand){.is_alive = true};
    snprintf(fiber->name, sizeof fiber->name, "job-%ld", ++job_count);
    CHECK(getcontext(&fiber->context) == 0);
    fiber->context.uc_stack = (stack_t){.ss_sp = stacks[fiber - fibers], .ss_size = STACK_BYTES};
    fiber->context.uc_link = &scheduler;
    makecontext(&fiber->context, job, 0);
    return fiber;
}

static void switch_to(struct strand *fiber, ucontext_t *saved)
{
    if (fiber == current)
        return;
    current = fiber;
    printf("run %s\n", fiber->name);
    if (uses_names)
        memprof_fiber_enter(fiber->name);
    if (uses_contexts)
        CHECK(swapcontext(saved, &fiber->context) == 0);
}

/* It saves its context in a step of its own, as some libraries do. */
static OPAQUE void yield_by_setcontext(void)
{
    volatile bool has_left = false;
    CHECK(getcontext(&current->context) == 0);
    if (!has_left) {
        has_left = true;
        setcontext(&scheduler);
    }
}

static void job(void)
{
    for (;;) {
        work();
        int choice = below(8);
        if (choice <= 1) {
            finish();
            if (choice == 0 && uses_contexts)
                setcontext(&scheduler);
            return;
        }
        if (choice <= 3)
            switch_to(choose_fiber(), &current->context);
        else if (!uses_contexts)
            return;
        else if (choice == 4)
            yield_by_setcontext();
        else
            CHECK(swapcontext(&current->context, &scheduler) == 0);
    }
}

static void come_back(struct strand *own)
{
    current = own;
    printf("run %s\n", own->name);
}

static void *schedule(void *argument)
{
    intptr_t index = (intptr_t)argument;
    struct strand *own = &threads[index];
    snprintf(own->name, sizeof own->name, "thread-%d", (int)index);
    memprof_thread_name(own->name);
    while (sem_wait(&turns[index]) == 0 && steps_left > 0) {
        current = own;
        printf("thread %s\n", own->name);
        do {
            work();
            switch_to(choose_fiber(), &scheduler);
            if (!uses_contexts)
                job();
            if (uses_names)
                memprof_fiber_leave();
            come_back(own);
        } while (below(4));
        sem_post(&turns[below(THREADS)]);
    }
    sem_post(&turns[(index + 1) % THREADS]);
    return NULL;
}

int main(int argc, char **argv)
{
    CHECK(argc == 4);
    uses_contexts = strcmp(argv[1], "names") != 0;
    uses_names = strcmp(argv[1], "contexts") != 0;
    state = strtoull(argv[2], NULL, 10);
    steps_left = strtol(argv[3], NULL, 10);
    memprof_zone_end(MEMPROF_ZONE_BEGIN("start"));
    puts("start");
    for (int i = 0; i < THREADS; i++)
        CHECK(sem_init(&turns[i], 0, i == 0) == 0);
    run_threads(THREADS, schedule);
    return 0;
}
