// build: -pthread -Wl,-z,now
// expect: size=12607 allocs=8 live=8 function=leak_here
// expect: size=22603 allocs=800 live=0 function=churn_here
// Allocates on threads whose stacks are PTHREAD_STACK_MIN bytes, with 4 KiB of each already
// taken by a local buffer.
#include <limits.h>

#include "common.h"

LEAK_AND_CHURN(12607, 22603)

static void *work(void *unused)
{
    char buffer[4096];
    memset(keep(buffer), 7, sizeof buffer);
    churn_here(100);
    leak_here(1);
    CHECK(((char *)keep(buffer))[0] == 7);
    return unused;
}

int main(void)
{
    pthread_attr_t attr;
    CHECK(pthread_attr_init(&attr) == 0);
    CHECK(pthread_attr_setstacksize(&attr, PTHREAD_STACK_MIN) == 0);
    for (int i = 0; i < 8; i++) {
        pthread_t t;
        CHECK(pthread_create(&t, &attr, work, NULL) == 0 && pthread_join(t, NULL) == 0);
    }
    return 0;
}
