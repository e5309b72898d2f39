/* Processes that end beside a large one. The argument says how; functions name their blocks' kind. */
#include <signal.h>
#include <stdbool.h>

#include "common.h"

enum { LINKS = 48, TANGLED_BLOCKS = 300000, LISTED_BLOCKS = 1200000 };

static void **volatile *volatile nodes;
static void *volatile handed_down;

SITE void **reachable_here(size_t size)
{
    return keep(malloc(size));
}

SITE void *lost_here(void *unused)
{
    keep(malloc(100));
    return unused;
}

SITE void *lost_by_child(void *unused)
{
    handed_down = keep(malloc(200));
    return unused;
}

static void **volatile *allocate_nodes(size_t count, size_t size)
{
    nodes = (void *)reachable_here(count * sizeof *nodes);
    for (size_t i = 0; i < count; i++)
        nodes[i] = reachable_here(size);
    run_threads(1, lost_here);
    return nodes;
}

/* Leaves a heap that is slow to search, and says when it begins to exit. */
static _Noreturn void exit_slowly(int fd)
{
    uint64_t seed = 1;
    allocate_nodes(TANGLED_BLOCKS, LINKS * sizeof *nodes);
    for (size_t i = 0; i < (size_t)TANGLED_BLOCKS * LINKS; i++)
        nodes[i / LINKS][i % LINKS] = nodes[next_random(&seed) % TANGLED_BLOCKS];
    CHECK(write(fd, "", 1) == 1);
    _exit(0);
}

/* Returns the pid of the other process, once that has begun to exit. */
static pid_t fork_and_await_exit(bool is_child_large)
{
    int ends[2];
    char byte;
    CHECK(pipe(ends) == 0);
    pid_t child = fork();
    if ((child == 0) == is_child_large)
        exit_slowly(ends[1]);
    CHECK(read(ends[0], &byte, 1) == 1);
    return child;
}

/* Prints how many small children came and went during the large one's exit. */
static void overtake(void)
{
    int count = 0;
    pid_t large = fork_and_await_exit(true);
    for (; count < 10 && waitpid(large, NULL, WNOHANG) == 0; count++) {
        pid_t small = fork();
        if (small == 0)
            _exit(keep(malloc(1)) == NULL);
        reap(small);
    }
    printf("%d\n", count);
    while (wait(NULL) > 0)
        ;
}

/* The large one is in its scan by the time that it has waited so long. */
static void await_scan(void)
{
    usleep(100000);
}

static void kill_during_scan(void)
{
    pid_t large = fork_and_await_exit(true);
    await_scan();
    CHECK(kill(large, SIGKILL) == 0 && wait(NULL) == large);
}

static void outlive_parent(void)
{
    run_threads(1, lost_by_child);
    fork_and_await_exit(false);
    await_scan();
    handed_down = NULL;
}

SITE void hang_on_inherited(void)
{
    for (size_t i = 0; i < LISTED_BLOCKS; i += LISTED_BLOCKS / 10)
        *nodes[i] = reachable_here(50);
    *nodes[1] = keep(malloc(100));
    free(nodes[1]);
}

static void fork_large_parent(void)
{
    allocate_nodes(LISTED_BLOCKS, sizeof *nodes);
    pid_t child = fork();
    if (child)
        reap(child);
    else
        hang_on_inherited();
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    if (strcmp(argv[1], "overtake") == 0)
        overtake();
    else if (strcmp(argv[1], "kill") == 0)
        kill_during_scan();
    else if (strcmp(argv[1], "outlive") == 0)
        outlive_parent();
    else
        fork_large_parent();
    return 0;
}
