// linked: A
// processes: 6
// expect: size=15607 allocs=30 live=30 function=leak_here
// expect: size=25603 allocs=300 live=0 function=churn_here
// Allocates in all three atfork handlers, registered both by a library's constructor, before the profiler's
// own, and by main.
#include "common.h"

void allocate(void);

#ifdef PLUGIN_A
LEAK_AND_CHURN(15607, 25603)

void allocate(void)
{
    churn_here(10);
    leak_here(1);
}

__attribute__((constructor)) static void register_early(void)
{
    CHECK(pthread_atfork(allocate, allocate, allocate) == 0);
}
#else
int main(void)
{
    CHECK(pthread_atfork(allocate, allocate, allocate) == 0);
    for (int i = 0; i < 5; i++) {
        pid_t pid = fork();
        if (pid == 0)
            exit(0);
        reap(pid);
    }
    return 0;
}
#endif
