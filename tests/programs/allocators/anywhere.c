/* Prints its arena's address, and then follows a file of offsets and sizes. The size 0 frees. */
#include "common.h"

static char arena[2 << 20];

SITE void *place(size_t offset, size_t size)
{
    CHECK(offset + size <= sizeof arena);
    return keep(arena + offset);
}

SITE void take_back(void *block)
{
    keep(block);
}

int main(int count, char **words)
{
    CHECK(count == 2);
    FILE *steps = fopen(words[1], "r");
    printf("%zu\n", (size_t)arena);
    for (size_t offset, size; fscanf(steps, "%zu %zu", &offset, &size) == 2;)
        size ? (void)place(offset, size) : take_back(arena + offset);
}
