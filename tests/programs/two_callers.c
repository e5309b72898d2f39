/* One site, with two callers far out. The first is done, and has freed its blocks, before the second begins.
 */
#include <memprof.h>

#include "common.h"

SITE void *make(size_t size)
{
    free(keep(malloc(size)));
    return keep(malloc(size));
}

SITE void *inner(size_t size)
{
    return keep(make(size));
}

SITE void *outer(size_t size)
{
    return keep(inner(size));
}

SITE void at_start(void)
{
    for (int i = 0; i < 100; i++)
        free(outer(100));
}

SITE void in_play(void)
{
    for (int i = 0; i < 10; i++)
        keep(outer(1000));
}

int main(void)
{
    at_start();
    MEMPROF_FRAME();
    in_play();
    MEMPROF_FRAME();
}
