/* Serves requests, each on a thread or in a process of its own: request_server threads|processes COUNT
 * LEAK_EVERY [CACHED_BLOCKS] */
#include <memprof.h>
#include <sys/mman.h>

#include "request.h"

enum { AT_ONCE = 4 };

static int leak_every, served, cached_blocks = 1;
static void *volatile cache;

SITE void map_here(void)
{
    CHECK(mmap(NULL, 8192, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
}

SITE void cache_here(void)
{
    for (int i = 0; i < cached_blocks; i++) {
        void **block = keep(malloc(i ? 8 + (size_t)random() % 1000 : 3001));
        *block = cache;
        cache = block;
    }
}

static void *serve(void *index)
{
    handle_request();
    leak_here((served + (intptr_t)index) % leak_every == 0);
    return NULL;
}

static void serve_in_processes(void)
{
    pid_t children[AT_ONCE];
    for (intptr_t i = 0; i < AT_ONCE; i++) {
        if ((children[i] = fork()) != 0)
            continue;
        srandom(served + i);
        serve((void *)i);
        map_here();
        memprof_zone keeping = MEMPROF_ZONE_BEGIN("keeping");
        cache_here();
        memprof_zone_end(keeping);
        exit(0);
    }
    for (int i = 0; i < AT_ONCE; i++)
        reap(children[i]);
}

int main(int argc, char **argv)
{
    CHECK(argc >= 4);
    if (argv[4])
        cached_blocks = (int)strtol(argv[4], NULL, 10);
    leak_every = (int)strtol(argv[3], NULL, 10);
    for (long count = strtol(argv[2], NULL, 10); served < count; served += AT_ONCE) {
        if (strcmp(argv[1], "threads") == 0)
            run_threads(AT_ONCE, serve);
        else
            serve_in_processes();
    }
    return 0;
}
