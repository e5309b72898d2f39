// expect: size=18407 allocs=7 live=7 function=leak_here
// Kills 400 children at varying moments just after their fork, reaping them only at the end. A last child is
// left alone, and must still be recorded.
#include <signal.h>

#include "common.h"

LEAK_AND_CHURN(18407, 28403)

int main(void)
{
    for (int i = 0; i < 400; i++) {
        pid_t pid = fork();
        CHECK(pid >= 0);
        if (pid == 0)
            _exit(pause());
        usleep(i % 20 * 10);
        CHECK(kill(pid, SIGKILL) == 0);
    }
    pid_t pid = fork();
    if (pid == 0) {
        leak_here(7);
        return 0;
    }
    reap(pid);
    while (wait(NULL) > 0)
        ;
    return 0;
}
