/* A thread for each request, and then a process for each of a few more. The first requests leave a block. */
#include <memprof.h>

#include "common.h"

enum { THREADS = 6000, PROCESSES = 40, STEPS = 200, KEPT = 100 };

static void *kept[KEPT];
static int request;

static void *serve(void *unused)
{
    MEMPROF_ZONE("request");
    MEMPROF_ZONE("parse");
    free(keep(malloc(3001)));
    if (request < KEPT)
        kept[request] = keep(malloc(3003));
    return unused;
}

static void descend(int steps)
{
    MEMPROF_ZONE("step");
    keep(malloc(3005));
    if (steps > 1)
        descend(steps - 1);
}

int main(void)
{
    memprof_zone_times zones[4];
    for (; request < THREADS; request++) {
        run_threads(1, serve);
        /* A child's exit has the collector commit. */
        if (request % (THREADS / PROCESSES) == 0) {
            pid_t child = fork();
            if (child == 0) {
                descend(STEPS);
                exit(0);
            }
            reap(child);
        }
    }
    for (int i = 1; i < KEPT; i++)
        free(kept[i]);
    size_t count = memprof_read_zones(zones, 4);
    for (size_t i = 0; i < count; i++)
        printf("%s %d\n", zones[i].name, (int)zones[i].calls);
    return 0;
}
