// expect: size=15407 allocs=20 live=20 function=leak_here
// expect: size=25403 allocs=400 live=0 function=churn_here
// expect: size=35401 allocs=20 live=0 function=made_by_child
// A vfork child allocates from its parent's heap, as some shells do, fails to exec and calls _exit. The
// parent frees that block and carries on.
#include "common.h"

LEAK_AND_CHURN(15407, 25403)

static void *volatile handed_back;

SITE void made_by_child(void)
{
    handed_back = keep(malloc(35401));
}

SITE void run_child(void)
{
    pid_t pid = vfork();
    if (pid == 0) {
        made_by_child();
        churn_here(10);
        execl("/nonexistent/program", "program", (char *)NULL);
        _exit(0);
    }
    reap(pid);
}

int main(void)
{
    for (int i = 0; i < 20; i++) {
        run_child();
        free(handed_back);
        churn_here(10);
        leak_here(1);
    }
    return 0;
}
