/*
 * usage: churn THREADS ALLOCATIONS. Each thread keeps replacing random blocks of its own with random sizes.
 */
#include "tests/programs/common.h"

enum { SLOTS = 4096, MAX_BYTES = 512 };
static long allocations_per_thread;
static pthread_barrier_t all_done;

SITE void replace_block(void **slot, size_t size)
{
    free(*slot);
    *slot = keep(malloc(size));
    *(char *)*slot = 1;
}

static void *work(void *index)
{
    void *slots[SLOTS] = {0};
    uint64_t state = (uintptr_t)index << 32;
    for (long i = 0; i < allocations_per_thread; i++) {
        uint64_t random = next_random(&state);
        replace_block(&slots[random % SLOTS], 1 + (random >> 32) % MAX_BYTES);
    }
    /* Or the program's own peak would depend on how far its threads happen to overlap. */
    pthread_barrier_wait(&all_done);
    for (int i = 0; i < SLOTS; i++)
        free(slots[i]);
    return NULL;
}

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    int threads = (int)strtol(argv[1], NULL, 10);
    allocations_per_thread = strtol(argv[2], NULL, 10) / threads;
    CHECK(pthread_barrier_init(&all_done, NULL, threads) == 0);
    if (threads == 1)
        work(NULL);
    else
        run_threads(threads, work);
    return 0;
}
