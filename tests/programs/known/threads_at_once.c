// build: -pthread
// expect: size=17807 allocs=300 live=300 function=leak_here
// expect: size=27803 allocs=6000 live=0 function=churn_here
// Takes every pthread key there is, then has 300 threads alive at once.
#include "common.h"

LEAK_AND_CHURN(17807, 27803)

enum { THREADS = 300 };
static pthread_barrier_t all_started;
static pthread_key_t last_key;

static void *work(void *unused)
{
    CHECK(pthread_setspecific(last_key, &last_key) == 0);
    churn_here(10);
    pthread_barrier_wait(&all_started);
    churn_here(10);
    leak_here(1);
    return unused;
}

int main(void)
{
    for (pthread_key_t key; pthread_key_create(&key, NULL) == 0;)
        last_key = key;
    CHECK(pthread_barrier_init(&all_started, NULL, THREADS) == 0);
    run_threads(THREADS, work);
    return 0;
}
