// expect: size=4294979641 allocs=2 live=2 function=huge_leak
// expect: size=4295000007 allocs=3 live=0 function=huge_churn
// Allocates blocks larger than 4 GiB and touches only their ends. The system must be willing
// to reserve that much address space.
#include "common.h"

SITE char *huge_leak(void)
{
    return keep(malloc(4294979641));
}
SITE char *huge_churn(void)
{
    return keep(calloc(3, 1431666669));
}

int main(void)
{
    for (int i = 0; i < 3; i++) {
        char *p = huge_churn();
        CHECK(p[0] == 0 && p[4295000006] == 0);
        free(p);
    }
    for (int i = 0; i < 2; i++) {
        volatile char *p = huge_leak();
        p[0] = p[4294979640] = 1;
    }
    return 0;
}
