// expect: size=11807 allocs=7 live=7 function=leak_here
// expect: size=21803 allocs=100 live=0 function=churn_here
// Forks five children and calls wait until it reports ECHILD. Exactly those five must be
// collected.
#include "common.h"

LEAK_AND_CHURN(11807, 21803)

int main(void)
{
    churn_here(100);
    for (int i = 0; i < 5; i++) {
        pid_t pid = fork();
        CHECK(pid >= 0);
        if (pid == 0)
            exit(42);
    }
    int status, collected = 0;
    while (wait(&status) > 0) {
        CHECK(WIFEXITED(status) && WEXITSTATUS(status) == 42);
        collected++;
    }
    CHECK(errno == ECHILD && collected == 5);
    leak_here(7);
    return 0;
}
