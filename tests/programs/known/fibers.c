// build: -pthread -Wl,-z,now
// expect: size=12707 allocs=8 live=8 function=leak_here
// expect: size=22703 allocs=800 live=0 function=churn_here
// Eight makecontext fibers on 16 KiB stacks take turns allocating. They are started on one
// thread and finished on another.
#include <sys/mman.h>
#include <ucontext.h>

#include "common.h"

LEAK_AND_CHURN(12707, 22703)

/* A stack with an inaccessible region below it. */
static char *guarded_stack(size_t size)
{
    char *p = mmap(NULL, 65536 + size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(p != MAP_FAILED && mprotect(p + 65536, size, PROT_READ | PROT_WRITE) == 0);
    return p + 65536;
}

enum { FIBERS = 8, STACK = 16384 };
static ucontext_t scheduler, fiber[FIBERS];
static int finished;

static void fiber_main(int id)
{
    for (int turn = 0; turn < 10; turn++) {
        churn_here(10);
        CHECK(swapcontext(&fiber[id], &scheduler) == 0);
    }
    leak_here(1);
    finished++;
}

static void *run_turns(void *turns)
{
    for (long turn = 0; turn < (long)turns; turn++)
        for (int i = 0; i < FIBERS; i++)
            CHECK(swapcontext(&scheduler, &fiber[i]) == 0);
    return NULL;
}

static void make_fiber(int id)
{
    CHECK(getcontext(&fiber[id]) == 0);
    fiber[id].uc_stack.ss_sp = memset(guarded_stack(STACK), 0x5a, STACK);
    fiber[id].uc_stack.ss_size = STACK;
    fiber[id].uc_link = &scheduler;
    makecontext(&fiber[id], (void (*)(void))fiber_main, 1, id);
}

int main(void)
{
    pthread_t t;
    for (int i = 0; i < FIBERS; i++)
        make_fiber(i);
    run_turns((void *)5);
    CHECK(pthread_create(&t, NULL, run_turns, (void *)6) == 0 && pthread_join(t, NULL) == 0);
    CHECK(finished == FIBERS);
    return 0;
}
