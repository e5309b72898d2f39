/* Allocates from each of 40,000 calls in turn, twice over. Each has a size of its own. */
#include "common.h"

static size_t size;

SITE void allocate(void)
{
    free(keep(malloc(++size)));
}

#define TEN(calls) calls calls calls calls calls calls calls calls calls calls

#define DEFINE(name) \
    SITE void name(void) \
    { \
        TEN(TEN(TEN(TEN(allocate();)))) \
        keep(&size); \
    }

DEFINE(first)
DEFINE(second)
DEFINE(third)
DEFINE(fourth)

int main(void)
{
    for (volatile int round = 0; round < 2; round++) {
        size = 0;
        first(), second(), third(), fourth();
    }
    return 0;
}
