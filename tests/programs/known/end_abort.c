// exit: signal 6
// expect: size=12007 allocs=7 live=7 function=leak_here
// expect: size=22003 allocs=1000 live=0 function=churn_here
// Allocates, leaks and then at once calls abort.
#include "common.h"

LEAK_AND_CHURN(12007, 22003)

int main(void)
{
    churn_here(1000);
    leak_here(7);
    abort();
}
