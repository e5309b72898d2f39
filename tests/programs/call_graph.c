/*
 * Allocates at the ends of random chains of calls: call_graph SEED COUNT. Prints a line for each block: its
 * size, whether it is kept, and the functions that led to it, outermost first.
 */
#include "common.h"

enum { MOST_CALLS = 9, MOST_KEPT = 10000 };

static uint64_t seed;
static char path[256];
static void *kept[MOST_KEPT];
static int kept_count;

static inline void *go_on(int calls_left, size_t size) __attribute__((always_inline));

#define NOTE() strncat(strncat(path, " ", 2), __func__, 32)

#define LINK(name) \
    SITE void *name(int calls_left, size_t size) \
    { \
        NOTE(); \
        return keep(go_on(calls_left, size)); \
    }

LINK(alpha)
LINK(beta)
LINK(delta)
LINK(omega)

/* A wrapper that memprof does not know. */
SITE void *get_memory(size_t size)
{
    NOTE();
    return keep(malloc(size));
}

static inline void *go_on(int calls_left, size_t size)
{
    static void *(*const links[])(int, size_t) = {alpha, beta, delta, omega};
    NOTE();
    if (calls_left > 0)
        return links[next_random(&seed) % 4](calls_left - 1, size);
    if (size % 2)
        return get_memory(size);
    return malloc(size);
}

int main(int argc, char **argv)
{
    static char buffer[1 << 16];
    CHECK(argc == 3 && setvbuf(stdout, buffer, _IOFBF, sizeof buffer) == 0);
    seed = strtoul(argv[1], NULL, 10);
    for (long count = strtol(argv[2], NULL, 10); count > 0; count--) {
        path[0] = '\0';
        NOTE();
        size_t size = 1 + next_random(&seed) % 1000;
        void *block = go_on((int)(next_random(&seed) % MOST_CALLS), size);
        int is_kept = kept_count < MOST_KEPT && next_random(&seed) % 3 == 0;
        printf("%zu %d%s\n", size, is_kept, path);
        if (is_kept)
            kept[kept_count++] = block;
        else
            free(block);
    }
    keep(kept);
    return 0;
}
