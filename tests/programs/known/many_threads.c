// build: -pthread
// expect: size=11107 allocs=750 live=750 function=leak_here
// expect: size=21103 allocs=9000 live=0 function=churn_here
// Starts and joins 3000 short-lived threads, four at a time. Each allocates a little, and one
// in four leaks a block.
#include "common.h"

LEAK_AND_CHURN(11107, 21103)

static void *work(void *id)
{
    churn_here(3);
    leak_here(id == NULL);
    return NULL;
}

int main(void)
{
    for (int i = 0; i < 750; i++)
        run_threads(4, work);
    return 0;
}
