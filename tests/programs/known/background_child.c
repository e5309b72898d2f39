// expect: size=14107 allocs=7 live=7 function=leak_here
// expect: size=24103 allocs=200 live=0 function=churn_here
// Exits while a forked child lives on, still holding standard output. The child allocates a
// fifth of a second after its parent has gone.
#include "common.h"

LEAK_AND_CHURN(14107, 24103)

int main(void)
{
    int parent_alive[2];
    char c;
    CHECK(pipe(parent_alive) == 0);
    churn_here(100);
    leak_here(2);
    pid_t pid = fork();
    CHECK(pid >= 0);
    if (pid == 0) {
        close(parent_alive[1]);
        CHECK(read(parent_alive[0], &c, 1) == 0);
        usleep(200000);
        churn_here(100);
        leak_here(5);
        puts("child finished");
    }
    return 0;
}
