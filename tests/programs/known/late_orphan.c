// expect: size=16107 allocs=7 live=7 function=leak_here
// The parent leaves by _exit the moment that it has forked. The child, which has not allocated yet, sleeps
// and then execs a copy that does.
#include "common.h"

LEAK_AND_CHURN(16107, 26103)

int main(int argc, char **argv)
{
    if (argc > 1) {
        leak_here(7);
        return 0;
    }
    if (fork() != 0)
        _exit(0);
    usleep(300000);
    execl(argv[0], argv[0], "copy", (char *)NULL);
    return 1;
}
