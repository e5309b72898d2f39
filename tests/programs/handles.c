/*
 * usage: handles STEP COUNT [daemon]. Tracks blocks by handles that are STEP apart, and frees every third: as
 * a daemon, in a child that outlives its parent.
 */
#include <memprof.h>

#include "common.h"

int main(int argc, char **argv)
{
    CHECK(argc >= 3);
    uint64_t step = strtoull(argv[1], NULL, 0), count = strtoull(argv[2], NULL, 0);
    for (uint64_t i = 1; i <= count; i++)
        memprof_track_alloc("handles", (void *)(i * step), 10);
    pid_t parent = getpid();
    if (argc > 3 && fork())
        _exit(0);
    while (getppid() == parent)
        usleep(1000);
    for (uint64_t i = 3; i <= count; i += 3)
        memprof_track_free("handles", (void *)(i * step));
    return 0;
}
