// build: -pthread
// processes: 41
// expect: size=15807 allocs=80 live=80 function=leak_here
// expect: size=25803 allocs=8400 live=0 function=churn_here
// Four threads fork at the same time, and each child starts threads of its own.
#include "common.h"

LEAK_AND_CHURN(15807, 25803)

static void *child_work(void *unused)
{
    churn_here(100);
    leak_here(1);
    return unused;
}

static void *fork_children(void *unused)
{
    for (int i = 0; i < 10; i++) {
        churn_here(10);
        pid_t pid = fork();
        if (pid == 0) {
            run_threads(2, child_work);
            _exit(0);
        }
        reap(pid);
    }
    return unused;
}

int main(void)
{
    run_threads(4, fork_children);
    return 0;
}
