// processes: 4
// expect: size=15507 allocs=4 live=4 function=leak_here
// expect: size=25503 allocs=80100 live=0 function=churn_here
// Makes children by _Fork, clone and the bare system call, none of which runs atfork handlers. All four
// processes then allocate at the same time.
#include <sched.h>
#include <signal.h>
#include <sys/syscall.h>

#include "common.h"

LEAK_AND_CHURN(15507, 25503)

static int work(void *unused)
{
    (void)unused;
    churn_here(20000);
    leak_here(1);
    return 0;
}

static pid_t work_if_child(pid_t pid)
{
    if (pid == 0)
        _exit(work(NULL));
    return pid;
}

int main(void)
{
    static _Alignas(16) char stack[1 << 16];
    churn_here(100);
    pid_t first = work_if_child(_Fork());
    pid_t second = work_if_child((pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0));
    pid_t third = clone(work, stack + sizeof stack, SIGCHLD, NULL);
    work(NULL);
    reap(first);
    reap(second);
    reap(third);
    return 0;
}
