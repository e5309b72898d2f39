/*
 * Jobs take turns on fibers, and each round runs on a new thread, which has a zone "job" of its own. Job n
 * allocates n blocks in each round, and one more at its end.
 */
#include <memprof.h>
#include <ucontext.h>

#include "common.h"

enum { JOBS = 5, ROUNDS = 3 };

static ucontext_t jobs[JOBS], scheduler;
static char stacks[JOBS][1 << 17];

LEAK_AND_CHURN(10, 100)

static void job(int number)
{
    MEMPROF_ZONE("job");
    for (int round = 0; round < ROUNDS; round++) {
        MEMPROF_ZONE("step");
        churn_here(number);
        swapcontext(&jobs[number], &scheduler);
    }
    leak_here(1);
}

static void *run_round(void *unused)
{
    MEMPROF_ZONE("job");
    for (int i = 0; i < JOBS; i++) {
        swapcontext(&scheduler, &jobs[i]);
        free(keep(malloc(1000)));
    }
    return unused;
}

int main(void)
{
    for (int i = 0; i < JOBS; i++) {
        getcontext(&jobs[i]);
        jobs[i].uc_stack = (stack_t){.ss_sp = stacks[i], .ss_size = sizeof stacks[i]};
        jobs[i].uc_link = &scheduler;
        makecontext(&jobs[i], (void (*)(void))job, 1, i);
    }
    for (int round = 0; round <= ROUNDS; round++)
        run_threads(1, run_round);
}
