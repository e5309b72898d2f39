/*
 * usage: usable_sizes [wait]   keeps and frees blocks of a few sizes
 *        usable_sizes SEED     prints many sizes, each with what malloc_usable_size says of such a block
 */
#include <malloc.h>

#include "common.h"

enum { KEPT = 1000, TEMPORARY = 3000 };

static void *kept[KEPT];

/* Nothing is freed first: glibc may hand out a free chunk whole, if too little of it would be left. */
SITE size_t each_size(size_t size)
{
    size_t usable = malloc_usable_size(keep(malloc(size)));
    printf("%zu %zu\n", size, usable);
    return usable;
}

SITE void keep_nodes(void)
{
    for (int i = 0; i < KEPT; i++)
        kept[i] = keep(malloc(i % 10 ? 1033 : 1024));
}

SITE void free_half(void)
{
    for (int i = 0; i < KEPT / 2; i++)
        free(kept[i]);
}

SITE void use_scratch(void)
{
    for (int i = 0; i < TEMPORARY; i++)
        free(keep(malloc(33)));
}

SITE void keep_aligned(void)
{
    keep(aligned_alloc(256, 256));
}

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "wait") != 0) {
        /* Both sides of the edge of each class, and then ever larger steps. */
        uint64_t random = strtoull(argv[1], NULL, 10);
        for (size_t size = 0; size < 70 << 20;) {
            size_t usable = each_size(size);
            size = usable + 1 + (size < 2048 ? 0 : next_random(&random) % (size < 70000 ? 250 : size / 3));
            each_size(usable);
        }
        return 0;
    }
    keep_aligned();
    use_scratch();
    keep_nodes();
    free_half();
    if (argc > 1)
        checkpoint("waiting");
}
