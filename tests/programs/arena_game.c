/*
 * Frames in which the heap and an arena of tracked blocks both allocate. A helper is reached through two deep
 * chains of callers. Two forked workers each leave a block, so more is unfreed than is live.
 */
#include <memprof.h>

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

int main(void)
{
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
    kept = malloc(77);
    return 0;
}
