// expect: size=12907 allocs=7 live=7 function=leak_here
// expect: size=22903 allocs=3000 live=0 function=churn_here
// Allocates at every level of a recursion 3000 calls deep and leaks at the bottom.
#include "common.h"

LEAK_AND_CHURN(12907, 22903)

SITE int descend(int depth)
{
    churn_here(1);
    if (depth == 1) {
        leak_here(7);
        return 1;
    }
    volatile int below = descend(depth - 1);
    return below + 1;
}

int main(void)
{
    CHECK(descend(3000) == 3000);
    return 0;
}
