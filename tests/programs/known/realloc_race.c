// build: -pthread
// expect: size=1301 allocs=120000 live=0 function=small_block
// expect: size=5303 allocs=60000 live=0 function=grown_block
// expect: size=1303 allocs=6000 live=6000 function=kept_block
// Four threads in one arena grow blocks with realloc while also allocating blocks that fit the
// space just given up. An old address can be in use elsewhere before realloc returns.
#include <malloc.h>

#include "common.h"

SITE void *small_block(void)
{
    return keep(malloc(1301));
}
SITE void *kept_block(void)
{
    return keep(malloc(1303));
}
SITE void *grown_block(void *p)
{
    return keep(realloc(p, 5303));
}

static void *work(void *id)
{
    for (long i = 0; i < 15000; i++) {
        long *p = small_block(), *fence = small_block();
        *p = i + (long)id;
        p = grown_block(p);
        CHECK(*p == i + (long)id);
        if (i % 10 == 0)
            kept_block();
        free(fence);
        free(p);
    }
    return NULL;
}

int main(void)
{
    mallopt(M_ARENA_MAX, 1);
    run_threads(4, work);
    return 0;
}
