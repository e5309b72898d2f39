// expect: size=15007 allocs=6 live=6 function=leak_here
// expect: size=25003 allocs=700 live=0 function=churn_here
// Starts copies of itself through vfork, posix_spawn, posix_spawnp, system and popen, after a spawn that
// fails.
#include <spawn.h>

#include "common.h"

LEAK_AND_CHURN(15007, 25003)

int main(int argc, char **argv)
{
    churn_here(100);
    leak_here(1);
    if (argc > 1)
        return 0;

    char *child[] = {argv[0], "child", NULL};
    pid_t pid = vfork();
    if (pid == 0) {
        execv(child[0], child);
        _exit(127);
    }
    reap(pid);

    CHECK(posix_spawn(&pid, "/nonexistent/program", NULL, NULL, child, environ) == ENOENT);
    CHECK(posix_spawn(&pid, child[0], NULL, NULL, child, environ) == 0);
    reap(pid);
    CHECK(posix_spawnp(&pid, child[0], NULL, NULL, child, environ) == 0);
    reap(pid);

    char command[4200];
    snprintf(command, sizeof command, "'%s' child", child[0]);
    CHECK(system(command) == 0);
    FILE *output = popen(command, "r");
    CHECK(output != NULL && fgetc(output) == EOF && pclose(output) == 0);
    churn_here(100);
    return 0;
}
