/*
 * usage: exits child|neighbour BLOCKS, or exits tree PROGRAM...
 * Prints microseconds to stderr: the median life of a short child of a parent with that many blocks, the
 * longest wait of an allocating process while its child exits with them, or the mean of many runs of a
 * program.
 */
#include <spawn.h>
#include <time.h>

#include "tests/programs/common.h"

enum { CHILDREN = 41, BLOCKS_A_ROUND = 100, RUNS = 400 };

static void **volatile *volatile nodes;

static long now_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static int compare_times(const void *left, const void *right)
{
    long a = *(const long *)left, b = *(const long *)right;
    return (a > b) - (a < b);
}

/* One block is lost, so that a scan cannot stop early. */
static void build_heap(size_t count)
{
    uint64_t seed = 1;
    nodes = keep(calloc(count, sizeof *nodes));
    for (size_t i = 0; i < count; i++) {
        nodes[i] = keep(malloc(128));
        *nodes[i] = nodes[next_random(&seed) % (i + 1)];
    }
    keep(malloc(1));
    sleep(1);
}

static long time_children(size_t count)
{
    long times_us[CHILDREN];
    build_heap(count);
    for (int i = 0; i < CHILDREN; i++) {
        long start_us = now_us();
        pid_t child = fork();
        if (child == 0)
            _exit(keep(malloc(10)) == NULL);
        reap(child);
        times_us[i] = now_us() - start_us;
    }
    qsort(times_us, CHILDREN, sizeof *times_us, compare_times);
    return times_us[CHILDREN / 2];
}

static long time_neighbour(size_t count)
{
    int ends[2];
    char byte;
    CHECK(pipe(ends) == 0);
    if (fork() == 0) {
        build_heap(count);
        _exit(write(ends[1], "", 1) != 1);
    }
    CHECK(read(ends[0], &byte, 1) == 1);
    long longest_us = 0;
    while (waitpid(-1, NULL, WNOHANG) == 0) {
        long start_us = now_us();
        for (int i = 0; i < BLOCKS_A_ROUND; i++)
            free(keep(malloc(32)));
        long took_us = now_us() - start_us;
        longest_us = took_us > longest_us ? took_us : longest_us;
        usleep(200);
    }
    return longest_us;
}

static long time_runs(char **argv)
{
    long start_us = now_us();
    for (int i = 0; i < RUNS; i++) {
        pid_t child;
        CHECK(posix_spawn(&child, argv[0], NULL, NULL, argv, environ) == 0);
        reap(child);
    }
    return (now_us() - start_us) / RUNS;
}

int main(int argc, char **argv)
{
    CHECK(argc >= 3);
    if (strcmp(argv[1], "tree") == 0)
        return fprintf(stderr, "%ld\n", time_runs(argv + 2)) < 0;
    size_t count = strtoul(argv[2], NULL, 10);
    fprintf(stderr, "%ld\n", strcmp(argv[1], "child") == 0 ? time_children(count) : time_neighbour(count));
    return 0;
}
