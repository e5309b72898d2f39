/* Worker threads, recursive zones, aligned blocks, and an allocator of the engine's own. */
#include <memprof.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#include "engine.h"

enum { WORKERS = 2, ARENA_BYTES = 4 << 20, VOLUMES = 40, BODY_BYTES = 256 << 10, CONTACT_BYTES = 16 << 10 };

static pthread_t workers[WORKERS];
static pthread_barrier_t step_begins, step_ends;
static bool stopping;
static void *bodies;
static char *arena;
static size_t arena_used;

static void *allocate_volume(size_t size)
{
    void *block = arena + arena_used;
    arena_used += size;
    memprof_track_alloc("volume", block, size);
    return block;
}

static void reset_volumes(void)
{
    arena_used = 0;
    memprof_track_discard("volume");
}

static void collide(int levels)
{
    MEMPROF_ZONE("collide");
    compute(40);
    for (int child = 0; levels > 0 && child < 2; child++)
        collide(levels - 1);
}

static void step_physics(void)
{
    MEMPROF_ZONE_COLOR("physics", GREEN);
    void *contacts = filled(aligned_alloc(64, CONTACT_BYTES), CONTACT_BYTES);
    collide(2);

    const memprof_zone solve = MEMPROF_ZONE_BEGIN("solve");
    compute(350);
    memprof_zone_end(solve);
    free(contacts);
}

static void *work(void *name)
{
    memprof_thread_name(name);
    for (;;) {
        pthread_barrier_wait(&step_begins);
        if (stopping)
            return NULL;
        step_physics();
        pthread_barrier_wait(&step_ends);
    }
}

void world_start(void)
{
    static char *const names[WORKERS] = {"worker 1", "worker 2"};
    arena = filled(malloc(ARENA_BYTES), ARENA_BYTES);
    bodies = filled(aligned_alloc(64, BODY_BYTES), BODY_BYTES);
    pthread_barrier_init(&step_begins, NULL, WORKERS + 1);
    pthread_barrier_init(&step_ends, NULL, WORKERS + 1);
    for (int i = 0; i < WORKERS; i++)
        if (pthread_create(&workers[i], NULL, work, names[i]) != 0)
            abort();
}

void world_load_level(unsigned level)
{
    MEMPROF_ZONE_COLOR("load level", ORANGE);
    reset_volumes();
    for (unsigned i = 0; i < VOLUMES; i++) {
        const size_t size = (size_t)(1 + (i * 7 + level) % (8 + level % 5)) * 8192;
        filled(allocate_volume(size), size);
        compute(400);
    }
    char message[32];
    snprintf(message, sizeof message, "level %u loaded", level);
    memprof_message_color(message, ORANGE);
}

void world_update(unsigned frame)
{
    MEMPROF_ZONE_COLOR("update", GREEN);
    pthread_barrier_wait(&step_begins);
    {
        MEMPROF_ZONE("scripts");
        compute(300 + frame % 7 * 40);
    }
    MEMPROF_ZONE_COLOR("wait for physics", GREY);
    pthread_barrier_wait(&step_ends);
}

void world_stop(void)
{
    stopping = true;
    pthread_barrier_wait(&step_begins);
    for (int i = 0; i < WORKERS; i++)
        pthread_join(workers[i], NULL);
    reset_volumes();
    free(arena);
    free(bodies);
}
