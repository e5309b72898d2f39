/* Allocates, tags and frees many blocks, each time in a new zone, which overflows every kind of batch. */
#include <memprof.h>
#include <stdlib.h>

enum { BLOCKS = 150000, FREED_AFTER = 20000 };

static void *blocks[BLOCKS];

static void release(int index)
{
    MEMPROF_ZONE_AS(zone, "release");
    memprof_zone_value(zone, index);
    free(blocks[index]);
}

int main(void)
{
    for (int i = 0; i < BLOCKS; i++) {
        MEMPROF_ZONE("allocate");
        blocks[i] = malloc(i % 251 + 1);
        if (i >= FREED_AFTER && i % 2 == 0)
            release(i - FREED_AFTER);
    }
    for (int i = 1; i < BLOCKS; i += 2) {
        memprof_tag(blocks[i], "first");
        memprof_tag(blocks[i], "second");
    }
    for (int i = 0; i < BLOCKS; i++) {
        if (i % 2 || i >= BLOCKS - FREED_AFTER)
            release(i);
    }
    return 0;
}
