/* Leaks one block from a function that -DNAME= names. */
#include "common.h"

__attribute__((noinline)) void NAME(void)
{
    keep(malloc(100));
}

int main(void)
{
    NAME();
    return 0;
}
