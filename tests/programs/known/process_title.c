// expect: size=18207 allocs=14 live=14 function=leak_here
// Overwrites its arguments and environment with a title, as database servers do, and then forks.
#include <sys/prctl.h>

#include "common.h"

LEAK_AND_CHURN(18207, 28203)

int main(int argc, char **argv)
{
    for (int i = 0; i < argc; i++)
        memset(argv[i], 'x', strlen(argv[i]));
    for (char **entry = environ; *entry; entry++)
        memset(*entry, 'x', strlen(*entry));
    CHECK(prctl(PR_SET_NAME, "a) b (c") == 0);
    pid_t pid = fork();
    leak_here(7);
    if (pid != 0)
        reap(pid);
    return 0;
}
