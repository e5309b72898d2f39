/*
 * A heap that takes several threads to sort and to read: random trees of small and large blocks. The roots of
 * some are in a large mapping. The function that makes a block is named after its verdict.
 */
#include <sys/mman.h>

#include "common.h"

enum { TREES = 600, BLOCKS = 60000, LARGE_EVERY = 150, ROOT_WORDS = 1 << 19 };

#define MAKER(name) \
    SITE void **name(size_t words) \
    { \
        return keep(calloc(words, sizeof(void *))); \
    }
MAKER(reachable)
MAKER(lost)
MAKER(indirect)

static struct {
    uintptr_t hidden; /* the address, inverted */
    uint32_t words, is_kept;
} nodes[BLOCKS];

__attribute__((noinline)) static void grow(void **roots, uint64_t seed)
{
    for (size_t i = 0; i < BLOCKS; i++) {
        void **holder = NULL;
        while (i >= TREES && (!holder || *holder)) {
            size_t parent = next_random(&seed) % i;
            holder = (void **)~nodes[parent].hidden + next_random(&seed) % nodes[parent].words;
            nodes[i].is_kept = nodes[parent].is_kept;
        }
        if (i < TREES && (nodes[i].is_kept = i % 2))
            holder = &roots[i * (ROOT_WORDS / TREES)];
        nodes[i].words = 2 + next_random(&seed) % (i % LARGE_EVERY < 2 ? 40000 : 20);
        void **block = (nodes[i].is_kept ? reachable : holder ? indirect : lost)(nodes[i].words);
        if (holder)
            *holder = block;
        nodes[i].hidden = ~(uintptr_t)block;
    }
}

int main(void)
{
    void **roots =
        mmap(NULL, ROOT_WORDS * sizeof *roots, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(roots != MAP_FAILED);
    grow(roots, 1);
    int kept_count = 0;
    for (size_t i = 0; i < BLOCKS; i++) {
        kept_count += (int)nodes[i].is_kept;
        nodes[i].hidden = 0;
    }
    printf("reachable %d\nlost %d\nindirect %d\n", kept_count, TREES / 2, BLOCKS - kept_count - TREES / 2);
    return 0;
}
