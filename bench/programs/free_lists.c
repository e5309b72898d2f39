/* A small allocator for one thread, to go with churn.c. Its functions are malloc and so on, or as -D renames
 * them. */
#include <sys/mman.h>

#include "tests/programs/common.h"

enum { STEP_BYTES = 16, CLASSES = 1 << 12, ARENA_BYTES = 1 << 28 };

static void *free_lists[CLASSES];
static char *unused;

SITE void *malloc(size_t size)
{
    size_t steps = size / STEP_BYTES + 2;
    void **block = free_lists[steps % CLASSES];
    if (block && steps < CLASSES) {
        free_lists[steps] = *block;
        return block;
    }
    if (!unused)
        unused = mmap(NULL, ARENA_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    *(size_t *)unused = steps;
    unused += steps * STEP_BYTES;
    return unused - (steps - 1) * STEP_BYTES;
}

SITE void free(void *block)
{
    size_t steps = block ? *(size_t *)((char *)block - STEP_BYTES) : CLASSES;
    if (steps < CLASSES) {
        *(void **)block = free_lists[steps];
        free_lists[steps] = block;
    }
}
