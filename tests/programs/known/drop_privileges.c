// build: -pthread
// expect: size=18107 allocs=3 live=3 function=leak_here
// expect: size=28103 allocs=3000 live=0 function=churn_here
// Does what a server started by root does: locks its memory, enters an empty root directory and becomes
// nobody. Then it allocates on the main thread, on a new thread and in a child.
#include <sys/mman.h>

#include "common.h"

LEAK_AND_CHURN(18107, 28103)

static void *work(void *unused)
{
    churn_here(1000);
    leak_here(1);
    return unused;
}

int main(void)
{
    char root[] = "root.XXXXXX";
    if (chroot(keep(mkdtemp(root))) != 0 || mlockall(MCL_CURRENT) != 0)
        return SKIPPED;
    CHECK(chdir("/") == 0 && setgid(65534) == 0 && setuid(65534) == 0);
    work(NULL);
    run_in_thread_and_child(work);
    return 0;
}
