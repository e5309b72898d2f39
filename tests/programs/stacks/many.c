/* Build with -O0. Allocates from each of 2^17 stacks in turn, twice over. Each has a size of its own. */
#include "common.h"

enum { LEVELS = 17 };

SITE void descend(int levels, size_t path)
{
    if (levels) {
        descend(levels - 1, 2 * path);
        descend(levels - 1, 2 * path + 1);
    } else {
        free(keep(malloc(path + 1)));
    }
}

int main(void)
{
    for (volatile int round = 0; round < 2; round++)
        descend(LEVELS, 0);
    return 0;
}
