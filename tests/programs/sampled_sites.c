/* Each site allocates about 200 MB, in blocks of very different sizes, in a strictly repeating pattern. */
#include "common.h"

SITE void small_blocks(void)
{
    free(keep(malloc(100)));
}

SITE void medium_blocks(void)
{
    free(keep(calloc(1, 10000)));
}

SITE void large_blocks(void)
{
    free(keep(malloc(1000000)));
}

SITE void *leaked_blocks(void *block)
{
    return keep(realloc(block, 10000));
}

static void *work(void *unused)
{
    for (int i = 0; i < 500000; i++) {
        small_blocks();
        if (i % 100 == 0) {
            medium_blocks();
            leaked_blocks(keep(malloc(10)));
        }
        if (i % 10000 == 0)
            large_blocks();
    }
    return unused;
}

int main(void)
{
    run_threads(4, work);
    return 0;
}
