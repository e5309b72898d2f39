/* Recurses 2,500 levels deep through two call sites in random order, and allocates at each level. */
#include "common.h"

enum { LEVELS = 2500 };

SITE void descend(uint64_t state, int level)
{
    free(keep(malloc(1 + level)));
    if (level == LEVELS)
        return;
    if (next_random(&state) % 2) {
        descend(state, level + 1);
        keep(&state);
    } else {
        descend(state, level + 1);
        keep(&level);
    }
}

int main(void)
{
    descend(1, 0);
    return 0;
}
