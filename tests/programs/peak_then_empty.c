/* A block of no bytes comes between the peak and the first free. */
#include "common.h"

SITE void *allocate_here(size_t size)
{
    return keep(malloc(size));
}

int main(void)
{
    void *blocks[2];
    for (volatile int i = 0; i < 2; i++)
        blocks[i] = allocate_here(i ? 0 : 1000000);
    free(blocks[0]);
    free(blocks[1]);
    return 0;
}
