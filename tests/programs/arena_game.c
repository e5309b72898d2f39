/*
 * Frames in which the heap and an arena of tracked blocks both allocate. A helper is reached through two deep
 * chains of callers. Two forked workers each leave a block, so more is unfreed than is live.
 */
#include <memprof.h>
#include <sys/mman.h>

#include "common.h"

enum { FRAMES = 4, ARENA_BLOCKS = 5, ARENA_BLOCK_BYTES = 64 };

static char arena[FRAMES][ARENA_BLOCKS][ARENA_BLOCK_BYTES];
static void *volatile kept;

/* Deeper than a site, so that only whole stacks show who called. */
SITE void *descend(int levels, size_t size)
{
    return keep(levels > 0 ? descend(levels - 1, size) : malloc(size));
}

SITE void *load_level(void)
{
    return keep(descend(8, 30000));
}

SITE void *load_music(void)
{
    return keep(descend(8, 10000));
}

SITE void carve(int frame)
{
    for (int i = 0; i < ARENA_BLOCKS; i++)
        memprof_track_alloc("arena", arena[frame][i], ARENA_BLOCK_BYTES);
}

SITE void unload(void *block)
{
    MEMPROF_ZONE("unloading");
    free(block);
    kept = NULL;
}

SITE void run_worker(void)
{
    pid_t pid = fork();
    if (pid == 0) {
        kept = malloc(500);
        exit(0);
    }
    reap(pid);
}

/* As a private allocator does, which reports none of its blocks. */
SITE void fill_mapping(void)
{
    size_t size = 40 << 20;
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(memory != MAP_FAILED);
    memset(keep(memory), 1, size);
}

SITE void lose_arena(void)
{
    char *block = descend(8, 4096);
    memprof_track_alloc("arena", block + 64, 1000);
}

#ifdef SUPPRESSED
const char *__lsan_default_suppressions(void)
{
    return "leak:lose_arena\n";
}
#endif

int main(int argc, char **argv)
{
    const char *extra = argc > 1 ? argv[1] : "";
    if (strcmp(extra, "mapping") == 0)
        fill_mapping();
    run_worker();
    run_worker();
    void *level = load_level(), *music = load_music();
    for (int frame = 0; frame < FRAMES; frame++) {
        {
            MEMPROF_ZONE("play");
            MEMPROF_POOL("scratch");
            free(keep(malloc(100)));
            carve(frame);
        }
        if (frame == 2)
            unload(level);
        MEMPROF_FRAME();
    }
    free(music);
    if (strcmp(extra, "lost_arena") == 0)
        lose_arena();
    kept = malloc(77);
    return 0;
}
