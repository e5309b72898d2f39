// exit: signal 9
// expect: size=12207 allocs=7 live=7 function=leak_here
// expect: size=22203 allocs=1000 live=0 function=churn_here
// Allocates, leaks and then at once sends itself SIGKILL.
#include <signal.h>

#include "common.h"

LEAK_AND_CHURN(12207, 22203)

int main(void)
{
    churn_here(1000);
    leak_here(7);
    kill(getpid(), SIGKILL);
    return 1;
}
