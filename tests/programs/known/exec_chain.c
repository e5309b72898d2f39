// expect: size=11507 allocs=8 live=8 function=leak_here
// expect: size=21503 allocs=400 live=0 function=churn_here
// Replaces itself three times under one process id, by execl, execvp and a direct system call,
// each time after an exec that fails. Blocks still held at an exec count as never freed.
#include <sys/syscall.h>

#include "common.h"

LEAK_AND_CHURN(11507, 21503)

int main(int argc, char **argv)
{
    int stage = argc > 1 ? atoi(argv[1]) : 0;
    char next[2] = {'1' + stage, 0};
    char *args[] = {own_path(), next, NULL};

    churn_here(50);
    CHECK(execv("/nonexistent/program", args) == -1 && errno == ENOENT);
    churn_here(50);
    leak_here(2);

    if (stage == 0)
        execl(args[0], args[0], next, (char *)NULL);
    if (stage == 1)
        execvp(args[0], args);
    if (stage == 2)
        syscall(SYS_execve, args[0], args, environ);
    CHECK(stage == 3);
    return 0;
}
