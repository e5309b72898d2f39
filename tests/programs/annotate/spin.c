/* Spends its time as 6 : 3 : 1 in heavy, light and a child process, with no frame pointers. */
#include "common.h"
#include "memprof.h"

#include <time.h>

enum { ROUNDS = 10, SLICE_NS = 10000000 };

static int64_t thread_time_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

static inline __attribute__((always_inline)) void burn(int slices)
{
    uint64_t state = 1;
    for (int64_t end_ns = thread_time_ns() + slices * SLICE_NS; thread_time_ns() < end_ns;) {
        for (int i = 0; i < 100000; i++)
            keep((void *)(next_random(&state) | 1));
    }
}

SITE void heavy(void)
{
    MEMPROF_ZONE("heavy zone");
    burn(6); /* hot */
}

SITE void light(void)
{
    burn(3);
}

SITE void in_child(void)
{
    burn(ROUNDS);
}

SITE void *worker(void *unused)
{
    for (int round = 0; round < ROUNDS; round++) {
        heavy(); /* calls heavy */
        light(); /* calls light */
    }
    return unused;
}

int main(int argc, char **argv)
{
    if (argc > 1) {
        in_child();
        return 0;
    }
    free(keep(malloc(123)));
    run_threads(1, worker);
    pid_t child = fork();
    if (child == 0)
        execl(own_path(), argv[0], "child", NULL);
    reap(child);
    return 0;
}
