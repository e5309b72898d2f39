// linked: A
// exit: 3
// expect: size=16507 allocs=14 live=14 function=leak_here
// A library's constructor allocates, forks and exits, so that neither the profiler's constructor nor main
// runs.
#include "common.h"

#ifdef PLUGIN_A
LEAK_AND_CHURN(16507, 26503)

__attribute__((constructor)) static void on_load(void)
{
    leak_here(7);
    pid_t pid = fork();
    if (pid == 0) {
        leak_here(7);
        exit(0);
    }
    reap(pid);
    exit(3);
}
#else
int main(void)
{
    return 1;
}
#endif
