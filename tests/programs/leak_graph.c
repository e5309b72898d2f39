/*
 * Links blocks at random, and prints the graph for a test to judge: "block SIZE CALLERS" for each, "root TO",
 * and "edge FROM TO". The arguments are the seed, the number of blocks and, for a graph without roots,
 * "sparse" or "list". A list is not printed.
 */
#include "common.h"

enum { ROOTS = 8, LARGE_ONE_IN = 50, CALLERS = 5 };

static char *volatile roots[ROOTS];

SITE void *node(size_t size)
{
    return keep(calloc(1, size));
}

typedef void *caller(const char *letters, size_t size);
static caller *caller_for(const char *letters);

/* Each letter of a block's CALLERS is one of these in its stack. */
#define VIA(name) \
    SITE void *name(const char *letters, size_t size) \
    { \
        return keep(letters[1] ? caller_for(letters + 1)(letters + 1, size) : node(size)); \
    }

VIA(via_a)
VIA(via_b)
VIA(via_c)

static caller *caller_for(const char *letters)
{
    static caller *const callers[] = {via_a, via_b, via_c};
    return callers[*letters - 'a'];
}

static void *new_block(uint64_t *seed, size_t size, char *letters)
{
    for (int i = 0; i < CALLERS; i++)
        letters[i] = (char)('a' + next_random(seed) % 3);
    return caller_for(letters)(letters, size);
}

SITE void build_list(uint64_t seed, size_t count)
{
    char letters[CALLERS + 1] = "";
    for (void **head = NULL; count > 0; count--) {
        void **next = head;
        head = new_block(&seed, sizeof *head, letters);
        *head = next;
    }
}

SITE void build(uint64_t seed, size_t count, int is_sparse)
{
    char **blocks = calloc(count, sizeof *blocks), letters[CALLERS + 1] = "";
    size_t *sizes = calloc(count, sizeof *sizes);
    for (size_t i = 0; i < count; i++) {
        sizes[i] = 24 + next_random(&seed) % (next_random(&seed) % LARGE_ONE_IN ? 200 : 400000);
        blocks[i] = new_block(&seed, sizes[i], letters);
        printf("block %zu %s\n", sizes[i], letters);
    }
    for (size_t from = 0; from < count; from++) {
        size_t words = sizes[from] / sizeof(char *), first = next_random(&seed) % words;
        for (size_t edge = next_random(&seed) % (is_sparse ? 3 : 4); edge > 0; edge--) {
            size_t to = next_random(&seed) % count;
            ((char **)blocks[from])[(first + edge) % words] = blocks[to] + next_random(&seed) % sizes[to];
            printf("edge %zu %zu\n", from, to);
        }
    }
    for (size_t i = 0; i < ROOTS && !is_sparse; i++) {
        size_t to = next_random(&seed) % count;
        roots[i] = blocks[to];
        printf("root %zu\n", to);
    }
    free(sizes);
    free(blocks);
}

int main(int argc, char **argv)
{
    CHECK(argc == 3 || argc == 4);
    uint64_t seed = strtoull(argv[1], NULL, 10), count = strtoull(argv[2], NULL, 10);
    if (argc == 4 && strcmp(argv[3], "list") == 0)
        build_list(seed, count);
    else
        build(seed, count, argc == 4);
    return 0;
}
