/*
 * usage: random_heap SEED THREADS STEPS lockstep|racing [wait]
 * Threads allocate, free and reallocate blocks that they pass through shared slots. At the end it prints
 * every step as: thread action old-block address size pool. In lockstep, that is their true order.
 */
#include <malloc.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "common.h"
#include "memprof.h"

enum { SLOTS = 256, MAX_STEPS = 1 << 20 };

/* A block is known by the number of the step that made it; 0 is none. */
static struct step {
    pid_t thread;
    const char *action, *pool;
    long old_block;
    void *address;
    size_t size;
} steps[MAX_STEPS];

static atomic_long slots[SLOTS], steps_taken;
static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
static uint64_t seed;
static long steps_per_thread;
static bool lockstep;

SITE void *by_malloc(size_t size, const char *pool)
{
    MEMPROF_POOL(pool);
    return keep(malloc(size));
}

SITE void *by_calloc(size_t size, const char *pool)
{
    MEMPROF_POOL(pool);
    return keep(calloc(1, size));
}

SITE void *by_memalign(size_t size)
{
    return keep(memalign(64, size));
}

SITE void *by_realloc(void *block, size_t size)
{
    return keep(realloc(block, size));
}

static void allocate(struct step *step, uint64_t choice)
{
    step->pool = choice & 4 ? "red" : "green";
    if (choice % 3 == 0) {
        step->action = "by_malloc";
        step->address = by_malloc(step->size, step->pool);
    } else if (choice % 3 == 1) {
        step->action = "by_calloc";
        step->address = by_calloc(step->size, step->pool);
    } else {
        step->action = "by_memalign";
        step->pool = "aligned";
        step->address = by_memalign(step->size);
    }
}

static void release(struct step *step)
{
    step->action = "free";
    free(steps[step->old_block].address);
}

/* Returns the block that is left to put back in a slot, or 0. */
static long change(struct step *step, uint64_t choice)
{
    static volatile size_t too_big = SIZE_MAX / 2;
    void *address = steps[step->old_block].address;
    if (choice % 16 == 0) {
        step->action = "fail";
        CHECK(realloc(address, too_big) == NULL);
        return step->old_block;
    }
    if (choice % 16 < 6) {
        step->action = "by_realloc";
        step->address = by_realloc(address, step->size);
        return step - steps;
    }
    release(step);
    return 0;
}

static struct step *begin_step(long old_block)
{
    struct step *step = &steps[++steps_taken];
    *step = (struct step){.thread = gettid(), .old_block = old_block, .pool = "-"};
    return step;
}

static void take_step(uint64_t *state)
{
    atomic_long *slot = &slots[next_random(state) % SLOTS];
    struct step *step = begin_step(atomic_exchange(slot, 0));
    uint64_t limit = 8UL << next_random(state) % 16;
    step->size = 1 + next_random(state) % limit;

    long block = step - steps;
    if (step->old_block)
        block = change(step, next_random(state));
    else
        allocate(step, next_random(state));
    long displaced = atomic_exchange(slot, block);
    if (displaced)
        release(begin_step(displaced));
}

static void *work(void *index)
{
    uint64_t state = (seed << 40) + ((uintptr_t)index << 32);
    for (long i = 0; i < steps_per_thread; i++) {
        if (lockstep)
            pthread_mutex_lock(&turn);
        take_step(&state);
        if (lockstep)
            pthread_mutex_unlock(&turn);
        if (i % 64 == 0)
            sched_yield();
    }
    return NULL;
}

int main(int argc, char **argv)
{
    CHECK(argc >= 5 && 2 * atol(argv[3]) < MAX_STEPS);
    seed = atol(argv[1]);
    steps_per_thread = atol(argv[3]) / atoi(argv[2]);
    lockstep = strcmp(argv[4], "lockstep") == 0;
    /* With one arena, a freed address soon turns up on another thread. */
    mallopt(M_ARENA_MAX, 1);
    run_threads(atoi(argv[2]), work);

    for (long i = 1; i <= steps_taken; i++)
        printf("%d %s %ld %lu %zu %s\n", steps[i].thread, steps[i].action, steps[i].old_block,
               (uintptr_t)steps[i].address, steps[i].size, steps[i].pool);
    if (argc > 5 && fflush(stdout) == 0)
        checkpoint("waiting");
    return 0;
}
