// build: -fno-asynchronous-unwind-tables -fno-unwind-tables -fomit-frame-pointer
// expect: size=17707 allocs=7 live=7 function=leak_here
// expect: size=27703 allocs=100 live=0 function=churn_here
// Has neither unwind tables nor frame pointers, so that only the innermost frame can be known.
#include "common.h"

LEAK_AND_CHURN(17707, 27703)

int main(void)
{
    churn_here(100);
    leak_here(7);
    return 0;
}
