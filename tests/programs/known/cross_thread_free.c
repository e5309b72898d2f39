// build: -pthread
// expect: size=1237 allocs=100000 live=0 function=passed_block
// expect: size=1239 allocs=1000 live=1000 function=kept_block
// Four threads swap blocks through shared slots and free what they take out. With one arena
// and sizes above the thread cache, a freed address goes straight to another thread.
#include <malloc.h>
#include <stdatomic.h>

#include "common.h"

static _Atomic(void *) slots[8];

SITE void *passed_block(void)
{
    return keep(malloc(1237));
}
SITE void *kept_block(void)
{
    return keep(malloc(1239));
}

static void *work(void *id)
{
    for (long i = 0; i < 25000; i++) {
        free(atomic_exchange(&slots[(i + (long)id) % 8], passed_block()));
        if (i % 100 == 0)
            kept_block();
    }
    return NULL;
}

int main(void)
{
    mallopt(M_ARENA_MAX, 1);
    run_threads(4, work);
    for (int i = 0; i < 8; i++)
        free(slots[i]);
    return 0;
}
