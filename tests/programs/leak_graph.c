/*
 * Links blocks at random, and prints the graph for a test to judge: "block SIZE" for each, "root TO", and
 * "edge FROM TO". The arguments are the seed and the number of blocks.
 */
#include "common.h"

enum { ROOTS = 8, LARGE_ONE_IN = 50 };

static char *volatile roots[ROOTS];

SITE void *node(size_t size)
{
    return keep(calloc(1, size));
}

SITE void build(uint64_t seed, size_t count)
{
    char **blocks = calloc(count, sizeof *blocks);
    size_t *sizes = calloc(count, sizeof *sizes);
    for (size_t i = 0; i < count; i++) {
        sizes[i] = 24 + next_random(&seed) % (next_random(&seed) % LARGE_ONE_IN ? 200 : 400000);
        blocks[i] = node(sizes[i]);
        printf("block %zu\n", sizes[i]);
    }
    for (size_t from = 0; from < count; from++) {
        size_t words = sizes[from] / sizeof(char *), first = next_random(&seed) % words;
        for (size_t edge = next_random(&seed) % 8 / 2; edge > 0; edge--) {
            size_t to = next_random(&seed) % count;
            ((char **)blocks[from])[(first + edge) % words] = blocks[to] + next_random(&seed) % sizes[to];
            printf("edge %zu %zu\n", from, to);
        }
    }
    for (size_t i = 0; i < ROOTS; i++) {
        size_t to = next_random(&seed) % count;
        roots[i] = blocks[to];
        printf("root %zu\n", to);
    }
    free(sizes);
    free(blocks);
}

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    build(strtoull(argv[1], NULL, 10), strtoull(argv[2], NULL, 10));
    return 0;
}
