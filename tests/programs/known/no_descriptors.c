// build: -pthread
// expect: size=18007 allocs=3 live=3 function=leak_here
// expect: size=28003 allocs=3000 live=0 function=churn_here
// Checks that only the three standard descriptors are open. Then it forbids itself any more, and any file
// output, and allocates on a new thread and in a child.
#include <fcntl.h>
#include <sys/resource.h>

#include "common.h"

LEAK_AND_CHURN(18007, 28003)

static void *work(void *unused)
{
    churn_here(1000);
    leak_here(1);
    return unused;
}

int main(void)
{
    work(NULL);
    for (int descriptor = 3; descriptor < 4096; descriptor++)
        CHECK(fcntl(descriptor, F_GETFD) == -1);
    const struct rlimit none = {0, 0};
    CHECK(setrlimit(RLIMIT_NOFILE, &none) == 0 && setrlimit(RLIMIT_FSIZE, &none) == 0);
    run_in_thread_and_child(work);
    return 0;
}
