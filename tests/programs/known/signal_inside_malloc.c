// build: -fno-builtin
// linked: A
// expect: size=81 allocs=200 live=200 function=leak_here
// expect: size=83 allocs=200000 live=0 function=churn_here
// Runs on a library's re-entrant allocator, so that a timer's handler may allocate wherever it interrupts the
// main loop: inside the allocator, or inside the profiler.
#include <signal.h>
#include <stdatomic.h>
#include <sys/time.h>

#include "common.h"

#ifdef PLUGIN_A
static _Alignas(16) char arena[64 << 20];
static atomic_size_t used;

void *malloc(size_t size)
{
    size_t at = atomic_fetch_add(&used, (size + 16) / 16 * 16);
    return at + size < sizeof arena ? arena + at : NULL;
}

void *calloc(size_t count, size_t size)
{
    return malloc(count * size);
}

void *realloc(void *old, size_t size)
{
    void *block = malloc(size);
    return block && old ? memmove(block, old, size) : block;
}

void free(void *block)
{
    (void)block;
}
#else
LEAK_AND_CHURN(81, 83)

enum { TICKS = 200 };
static volatile sig_atomic_t ticks;

static void on_tick(int number)
{
    (void)number;
    if (ticks < TICKS) {
        leak_here(1);
        ticks++;
    }
}

int main(void)
{
    CHECK(sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_tick}, NULL) == 0);
    CHECK(setitimer(ITIMER_REAL, &(struct itimerval){{0, 100}, {0, 100}}, NULL) == 0);
    churn_here(200000);
    while (ticks < TICKS)
        pause();
    return 0;
}
#endif
