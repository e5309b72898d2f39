// build: -pthread
// expect: size=16307 allocs=11 live=11 function=leak_here
// Returns from main while four threads allocate without end.
#include <semaphore.h>

#include "common.h"

LEAK_AND_CHURN(16307, 26303)

static sem_t running;

static void *work(void *unused)
{
    leak_here(1);
    CHECK(sem_post(&running) == 0);
    for (;;)
        free(keep(realloc(keep(malloc(100)), 5000)));
    return unused;
}

int main(void)
{
    CHECK(sem_init(&running, 0, 0) == 0);
    for (int i = 0; i < 4; i++) {
        pthread_t thread;
        CHECK(pthread_create(&thread, NULL, work, NULL) == 0 && sem_wait(&running) == 0);
    }
    leak_here(7);
    return 0;
}
