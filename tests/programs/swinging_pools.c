/* usage: swinging_pools SEED. Three pools rise and fall at random over many intervals of the timeline. */
#include "common.h"
#include "memprof.h"

enum { ROUNDS = 120, STEPS = 40, SLOTS = 24 };

int main(int argc, char **argv)
{
    static const char *const pools[] = {"a", "b", "c"};
    static void *slots[SLOTS];
    CHECK(argc == 2);
    uint64_t state = atol(argv[1]);
    for (int step = 0; step < ROUNDS * STEPS; step++) {
        uint64_t random = next_random(&state);
        void **slot = &slots[random % SLOTS];
        MEMPROF_POOL(pools[random % SLOTS % 3]);
        /* Few sizes, so that the same peak comes again and again. */
        if ((random >> 32) % 3) {
            *slot = keep(realloc(*slot, 64 << (random >> 40) % 2));
        } else {
            free(*slot);
            *slot = NULL;
        }
        if (step % STEPS == 0)
            usleep(500);
    }
    return 0;
}
