/* Known amounts for the viewer's tests, under names that would do harm if they were taken as markup. */
#include <memprof.h>

#include "common.h"

#define HOSTILE "</script><img src=x onerror=\"document.title='taken'\">&amp;'\xff"

enum { FRAMES = 20, SLOW_FRAME = 12, SPECKS = 300, SLOTS = 500 };

SITE void *load_texture(void)
{
    return keep(malloc(3 << 20));
}

SITE void lose_block(void)
{
    keep(malloc(700)); /* the line that leaks */
}

SITE void make_particle(void)
{
    free(keep(malloc(48)));
}

SITE void simulate(int frame)
{
    MEMPROF_ZONE_COLOR("simulate", 0xff0000);
    for (int i = 0; i < SPECKS; i++) {
        MEMPROF_ZONE("speck");
    }
    {
        MEMPROF_ZONE("spawn");
        for (int i = 0; i < 5; i++)
            make_particle();
        lose_block();
    }
    usleep(frame == SLOW_FRAME ? 500000 : 2000);
}

static void play(void)
{
    void *texture = load_texture();
    memprof_tag(texture, HOSTILE);
    for (int frame = 0; frame < FRAMES; frame++) {
        {
            MEMPROF_ZONE(HOSTILE);
            simulate(frame);
        }
        memprof_plot("frames done", frame);
        if (frame == SLOW_FRAME)
            memprof_message(HOSTILE);
        MEMPROF_FRAME();
    }
    free(texture);
}

static void wander(uint64_t *state, void **slots, int depth)
{
    MEMPROF_ZONE("wander");
    uint64_t random = next_random(state);
    MEMPROF_POOL(random % 3 ? "common" : "rare");
    free(slots[(random >> 8) % SLOTS]);
    slots[(random >> 8) % SLOTS] = keep(malloc(1 + (random >> 24) % 3000));
    if (random % 4001 == 0)
        usleep(1000);
    for (uint64_t i = (random >> 40) % 4; depth < 5 && i > 0; i--)
        wander(state, slots, depth + 1);
}

/* Enough zones of all lengths to fill several chunks. */
static void *crowd(void *index)
{
    void *slots[SLOTS] = {0};
    uint64_t state = (uintptr_t)index;
    MEMPROF_ZONE("whole thread");
    for (int i = 0; i < 3000; i++)
        wander(&state, slots, 0);
    return NULL;
}

/* More live blocks than the address map keeps between its passes, and then a realloc that sets the peak. */
static void pile_up(void)
{
    for (int i = 0; i < 1100000; i++)
        keep(malloc(8));
    usleep(50000);
    void *volatile block = malloc(1 << 20);
    block = realloc(block, 3 << 20);
    usleep(50000);
    free(block);
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    memprof_thread_name("main");
    if (strcmp(mode, "crowd") == 0) {
        run_threads(2, crowd);
        return 0;
    }
    if (strcmp(mode, "pile") == 0) {
        pile_up();
        return 0;
    }
    play();
    if (strcmp(mode, "twice") == 0) {
        checkpoint("played");
        play();
        checkpoint("played");
    }
    return 0;
}
