/*
 * A service whose weeks pass quickly: weeks threads|processes|daemons|frames ROUNDS REQUESTS [wait]
 *
 * A request is served on a new thread, in a child, in a child's child, or in a frame. One request of each
 * round leaks. With `wait`, the test gets a turn after each round.
 */
#include <memprof.h>
#include <sys/mman.h>

#include "request.h"

enum { CACHED_BLOCKS = 1000, LEFT_BLOCKS = 20, FILLERS = 10000 };

static void *cache[CACHED_BLOCKS];
static uint64_t state;

SITE void cache_here(void **slot)
{
    free(*slot);
    *slot = keep(malloc(3001));
}

SITE void leave_here(void)
{
    for (int i = 0; i < LEFT_BLOCKS; i++)
        keep(malloc(1 + next_random(&state) % 500));
}

static void *serve(void *unused)
{
    handle_request();
    return unused;
}

/* A daemon's parent ends first, and hands its blocks over. The pipe closes when both have ended. */
static void serve_in_process(int as_daemon)
{
    int ends[2];
    CHECK(pipe(ends) == 0);
    pid_t child = fork();
    if (child == 0) {
        leave_here();
        pid_t parent = getpid();
        if (as_daemon && fork() != 0)
            exit(0);
        while (as_daemon && getppid() == parent)
            usleep(100);
        serve(NULL);
        exit(0);
    }
    close(ends[1]);
    reap(child);
    char none;
    CHECK(read(ends[0], &none, 1) == 0);
    close(ends[0]);
}

static void serve_in_frame(long number)
{
    serve(NULL);
    memprof_plot("load", (double)(number % 100));
    if (number % 100 == 0) {
        memprof_message("a hundred frames");
        munmap(mmap(NULL, 8192, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 8192);
    }
    MEMPROF_FRAME();
}

int main(int argc, char **argv)
{
    CHECK(argc >= 4);
    for (int i = 0; i < CACHED_BLOCKS; i++)
        cache_here(&cache[i]);
    for (long rounds = strtol(argv[2], NULL, 10); rounds-- > 0;) {
        for (long number = strtol(argv[3], NULL, 10); number-- > 0;) {
            cache_here(&cache[next_random(&state) % CACHED_BLOCKS]);
            if (strcmp(argv[1], "threads") == 0)
                run_threads(1, serve);
            else if (strcmp(argv[1], "frames") == 0)
                serve_in_frame(number);
            else
                serve_in_process(strcmp(argv[1], "daemons") == 0);
        }
        leak_here(1);
        /* Old events are rewritten by the partition, which has 65,536 ids. */
        for (int i = 0; i < FILLERS; i++)
            free(keep(malloc(8)));
        if (argv[4])
            checkpoint("waiting");
    }
    return 0;
}
