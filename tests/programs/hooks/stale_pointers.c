/* Loses blocks whose addresses linger in memory that is handed out again and never written. */
#include "common.h"

enum { COUNT = 300 };

static void *volatile buffers[3];

/* Frees a table of `size` bytes, but not the blocks that it lists from its middle on. */
SITE void lose_elements(size_t size)
{
    void **table = keep(malloc(size));
    void *barrier = keep(malloc(size));
    for (size_t i = 0; i < COUNT; i++)
        table[size / sizeof *table / 2 + i] = keep(malloc(40));
    free(keep(table));
    buffers[2] = barrier;
}

static OPAQUE void wipe_stack(void)
{
    char bytes[16 << 10];
    explicit_bzero(bytes, sizeof bytes);
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    size_t size = strtoul(argv[1], NULL, 10);
    lose_elements(size);
    buffers[0] = malloc(size);
    lose_elements(size);
    buffers[1] = realloc(keep(malloc(100)), size); /* NOLINT(bugprone-suspicious-realloc-usage) */
    wipe_stack();
    return 0;
}
