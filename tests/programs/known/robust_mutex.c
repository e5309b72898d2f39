// build: -pthread
// expect: size=17907 allocs=2 live=2 function=leak_here
// A thread and then a child process die holding a robust mutex, which the kernel must hand on.
#include <sys/mman.h>

#include "common.h"

LEAK_AND_CHURN(17907, 27903)

static pthread_mutex_t *mutex;

static void *die_holding(void *unused)
{
    CHECK(pthread_mutex_lock(mutex) == 0);
    leak_here(1);
    return unused;
}

static void recover(void)
{
    CHECK(pthread_mutex_lock(mutex) == EOWNERDEAD);
    CHECK(pthread_mutex_consistent(mutex) == 0 && pthread_mutex_unlock(mutex) == 0);
}

int main(void)
{
    pthread_mutexattr_t attributes;
    mutex = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(mutex != MAP_FAILED && pthread_mutexattr_init(&attributes) == 0);
    CHECK(pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST) == 0);
    CHECK(pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED) == 0);
    CHECK(pthread_mutex_init(mutex, &attributes) == 0);

    run_threads(1, die_holding);
    recover();
    pid_t pid = fork();
    if (pid == 0)
        _exit(die_holding(NULL) != NULL);
    reap(pid);
    recover();
    return 0;
}
