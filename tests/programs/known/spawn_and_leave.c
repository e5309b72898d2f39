// expect: size=16207 allocs=7 live=7 function=leak_here
// Spawns a copy of itself and leaves at once, before the copy has loaded its libraries.
#include <spawn.h>

#include "common.h"

LEAK_AND_CHURN(16207, 26203)

int main(int argc, char **argv)
{
    if (argc > 1) {
        leak_here(7);
        return 0;
    }
    pid_t pid;
    char *child[] = {argv[0], "child", NULL};
    _exit(posix_spawn(&pid, child[0], NULL, NULL, child, environ));
}
