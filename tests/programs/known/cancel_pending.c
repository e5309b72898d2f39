// build: -pthread
// expect: size=17007 allocs=4 live=4 function=leak_here
// expect: size=27003 allocs=400040 live=0 function=churn_here
// Threads with a cancellation pending make their first allocation and then enough to fill any buffer. They
// must be cancelled only at pthread_testcancel, and their clean-up handlers allocate too.
#include <stdatomic.h>

#include "common.h"

LEAK_AND_CHURN(17007, 27003)

static atomic_int cancelled, survived;

static void clean_up(void *unused)
{
    (void)unused;
    churn_here(10);
}

static void *work(void *round)
{
    pthread_cleanup_push(clean_up, NULL);
    while (cancelled <= (intptr_t)round)
        sched_yield();
    churn_here(100000);
    leak_here(1);
    survived++;
    pthread_testcancel();
    pthread_cleanup_pop(0);
    return NULL;
}

int main(void)
{
    for (intptr_t round = 0; round < 4; round++) {
        pthread_t thread;
        void *result;
        CHECK(pthread_create(&thread, NULL, work, (void *)round) == 0 && pthread_cancel(thread) == 0);
        cancelled++;
        CHECK(pthread_join(thread, &result) == 0 && result == PTHREAD_CANCELED);
    }
    CHECK(survived == 4);
    return 0;
}
