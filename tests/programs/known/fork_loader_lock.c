// build: -pthread
// expect: size=15707 allocs=14 live=14 function=leak_here
// expect: size=25703 allocs=200 live=0 function=churn_here
// One thread waits inside dl_iterate_phdr, holding the loader's lock, while the main thread forks. Parent and
// child then allocate from places not seen before; in the child that lock is never released.
#include <link.h>
#include <semaphore.h>

#include "common.h"

LEAK_AND_CHURN(15707, 25703)

static sem_t holding, may_release;

static int hold(struct dl_phdr_info *info, size_t size, void *data)
{
    (void)info, (void)size, (void)data;
    CHECK(sem_post(&holding) == 0 && sem_wait(&may_release) == 0);
    return 1;
}

static void *iterate(void *unused)
{
    dl_iterate_phdr(hold, NULL);
    return unused;
}

int main(void)
{
    pthread_t thread;
    CHECK(sem_init(&holding, 0, 0) == 0 && sem_init(&may_release, 0, 0) == 0);
    CHECK(pthread_create(&thread, NULL, iterate, NULL) == 0 && sem_wait(&holding) == 0);
    pid_t pid = fork();
    churn_here(100);
    leak_here(7);
    if (pid == 0)
        exit(0);
    reap(pid);
    CHECK(sem_post(&may_release) == 0 && pthread_join(thread, NULL) == 0);
    return 0;
}
