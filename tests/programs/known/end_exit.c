// expect: size=11907 allocs=7 live=7 function=leak_here
// expect: size=21903 allocs=1000 live=0 function=churn_here
// Allocates, leaks and then at once calls _exit, so that no exit handler runs.
#include "common.h"

LEAK_AND_CHURN(11907, 21903)

int main(void)
{
    churn_here(1000);
    leak_here(7);
    _exit(0);
}
