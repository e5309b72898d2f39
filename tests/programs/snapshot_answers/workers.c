/* Forks five workers that take snapshots, and prints their pids. */
#include "common.h"
#include "memprof.h"

enum { WORKERS = 5 };

void *g_kept[WORKERS + 1];
static int kept_count;

SITE void keep_more(int count)
{
    while (count-- > 0)
        g_kept[kept_count++] = keep(malloc(1000));
}

LEAK_AND_CHURN(10, 10)

int main(void)
{
    for (int worker = 0; worker < WORKERS; worker++) {
        pid_t pid = fork();
        if (pid > 0) {
            dprintf(STDOUT_FILENO, "%d\n", pid);
            reap(pid);
            continue;
        }
        keep_more(worker > 0 ? worker + 1 : 0);
        if (worker > 0 && worker < WORKERS - 1)
            memprof_snapshot("before");
        keep_more(1);
        leak_here(1);
        memprof_snapshot("after");
        exit(0);
    }
    return 0;
}
