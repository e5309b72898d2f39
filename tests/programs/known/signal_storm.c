// expect: size=26703 allocs=500000 live=0 function=churn_here
// A fast timer, whose handler does not restart system calls, interrupts a busy allocating loop.
#include <signal.h>
#include <sys/time.h>

#include "common.h"

LEAK_AND_CHURN(16707, 26703)

static void on_tick(int number)
{
    (void)number;
}

int main(void)
{
    CHECK(sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_tick}, NULL) == 0);
    CHECK(setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL) == 0);
    *(volatile int *)&errno = EDOM;
    churn_here(500000);
    CHECK(*(volatile int *)&errno == EDOM);
    return 0;
}
