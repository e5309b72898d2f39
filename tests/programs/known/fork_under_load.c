// build: -pthread
// expect: size=11207 allocs=40 live=40 function=leak_here
// expect: size=21203 allocs=80000 live=0 function=churn_here
// expect: size=36007 allocs=400 live=0 function=child_churn
// Forks 40 times while four other threads allocate and free. Every child
// allocates, leaks one block and exits.
#include <stdatomic.h>

#include "common.h"

LEAK_AND_CHURN(11207, 21203)

static atomic_int forks_done, parts_started;

SITE void child_churn(void)
{
    free(keep(malloc(36007)));
}

/* The fixed amount of work is released in 40 parts, one just before each fork. */
static void *work(void *unused)
{
    for (int part = 0; part < 40; part++) {
        while (forks_done < part)
            usleep(50);
        parts_started++;
        churn_here(500);
    }
    return unused;
}

int main(void)
{
    pthread_t t[4];
    for (long i = 0; i < 4; i++)
        CHECK(pthread_create(&t[i], NULL, work, (void *)i) == 0);
    for (int i = 0; i < 40; i++) {
        while (parts_started <= 4 * i)
            sched_yield();
        pid_t pid = fork();
        if (pid == 0) {
            for (int k = 0; k < 10; k++)
                child_churn();
            leak_here(1);
            exit(0);
        }
        reap(pid);
        forks_done++;
    }
    for (int i = 0; i < 4; i++)
        CHECK(pthread_join(t[i], NULL) == 0);
    return 0;
}
