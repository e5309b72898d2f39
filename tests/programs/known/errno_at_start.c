// expect: size=14407 allocs=7 live=7 function=leak_here
// expect: size=24403 allocs=100 live=0 function=churn_here
// Checks that errno is zero on entry to main, as the C standard promises.
#include "common.h"

LEAK_AND_CHURN(14407, 24403)

int main(void)
{
    CHECK(errno == 0);
    churn_here(100);
    leak_here(7);
    return 0;
}
