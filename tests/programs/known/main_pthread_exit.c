// build: -pthread
// expect: size=13807 allocs=7 live=7 function=leak_here
// expect: size=23803 allocs=1000 live=0 function=churn_here
// The main thread leaves by pthread_exit and a second thread allocates after it has gone. The
// process ends when that last thread returns.
#include "common.h"

LEAK_AND_CHURN(13807, 23803)

static pthread_t main_thread;

static void *work(void *unused)
{
    CHECK(pthread_join(main_thread, NULL) == 0);
    churn_here(900);
    leak_here(7);
    return unused;
}

int main(void)
{
    pthread_t t;
    churn_here(100);
    main_thread = pthread_self();
    CHECK(pthread_create(&t, NULL, work, NULL) == 0);
    pthread_exit(NULL);
}
