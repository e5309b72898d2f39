// expect: size=15207 allocs=5 live=5 function=leak_here
// Clears its environment before it first allocates, then starts copies of itself by fork and exec,
// posix_spawn, system and popen. Its own environment must stay empty.
#include <spawn.h>

#include "common.h"

LEAK_AND_CHURN(15207, 25203)

int main(int argc, char **argv)
{
    CHECK(clearenv() == 0);
    leak_here(1);
    if (argc > 1)
        return 0;

    char *child[] = {argv[0], "child", NULL}, *nothing[] = {NULL};
    pid_t pid = fork();
    if (pid == 0) {
        execve(child[0], child, nothing);
        _exit(127);
    }
    reap(pid);
    CHECK(posix_spawn(&pid, child[0], NULL, NULL, child, nothing) == 0);
    reap(pid);

    char command[4200];
    snprintf(command, sizeof command, "'%s' child", child[0]);
    CHECK(system(command) == 0);
    FILE *output = popen(command, "r");
    CHECK(output != NULL && pclose(output) == 0);
    CHECK(environ == NULL || environ[0] == NULL);
    return 0;
}
