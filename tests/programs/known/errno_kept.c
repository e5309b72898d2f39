// build: -pthread -fno-builtin
// expect: size=10507 allocs=6 live=6 function=leak_here
// expect: size=20503 allocs=10000 live=0 function=churn_here
// Checks that successful malloc and free calls leave errno alone on the main thread and on a
// new one, and that a failed call sets ENOMEM.
#include "common.h"

LEAK_AND_CHURN(10507, 20503)

#define ERRNO (*(volatile int *)&errno)
static volatile size_t too_big = SIZE_MAX / 2;

static void *work(void *unused)
{
    for (int i = 0; i < 5000; i++) {
        ERRNO = EDOM;
        churn_here(1);
        CHECK(ERRNO == EDOM);
    }
    ERRNO = ERANGE;
    leak_here(3);
    CHECK(ERRNO == ERANGE);
    CHECK(malloc(too_big) == NULL && ERRNO == ENOMEM);
    ERRNO = 0;
    CHECK(calloc(too_big, 4) == NULL && ERRNO == ENOMEM);
    return unused;
}

int main(void)
{
    pthread_t t;
    work(NULL);
    CHECK(pthread_create(&t, NULL, work, NULL) == 0 && pthread_join(t, NULL) == 0);
    return 0;
}
