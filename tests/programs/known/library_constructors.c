// linked: A
// expect: size=16407 allocs=4 live=4 function=leak_here
// expect: size=26403 allocs=40000 live=0 function=churn_here
// expect: size=36401 allocs=1 live=0 function=held_throughout
// Allocates from .preinit_array, before the C library is initialised, and from the constructor and destructor
// of a library, which run before and after the profiler's. The constructor also starts a thread.
#include "common.h"

void *allocate(void *unused);

#ifdef PLUGIN_A
LEAK_AND_CHURN(16407, 26403)

static void *held;

void *allocate(void *unused)
{
    churn_here(10000);
    leak_here(1);
    return unused;
}

SITE void *held_throughout(void)
{
    return keep(malloc(36401));
}

__attribute__((constructor)) static void on_load(void)
{
    held = held_throughout();
    allocate(NULL);
    run_threads(1, allocate);
}

__attribute__((destructor)) static void on_unload(void)
{
    allocate(NULL);
    free(held);
}
#else
static void before_everything(void)
{
    allocate(NULL);
}

__attribute__((section(".preinit_array"), used)) static void (*const preinit)(void) = before_everything;

int main(void)
{
    return 0;
}
#endif
