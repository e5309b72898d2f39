/*
 * usage: many REPEATS. Build with -O0. Allocates from each of 2^17 stacks in turn, twice over. Each has a
 * size of its own. After each, one more stack allocates an empty block REPEATS times.
 */
#include "common.h"

enum { LEVELS = 17 };

SITE void descend(int levels, size_t path)
{
    if (!levels) {
        free(keep(malloc(path + 1)));
        return;
    }
    if (path >> (levels - 1) & 1) {
        descend(levels - 1, path);
        return;
    }
    descend(levels - 1, path);
}

int main(int argc, char **argv)
{
    (void)argc;
    for (size_t turn = 0; turn < 2 << LEVELS; turn++) {
        descend(LEVELS, turn % (1 << LEVELS));
        for (long left = strtol(argv[1], NULL, 10); left > 0; left--)
            free(keep(calloc(1, 0)));
    }
    return 0;
}
