#include "header/scenario.h"

static void *allocate_elsewhere(void *unused)
{
    keep(malloc(1005));
    return unused;
}

static void precedence(void)
{
    keep(aligned_alloc(64, 1024));
    void *grown;
    {
        MEMPROF_POOL("outer");
        keep(aligned_alloc(64, 1088));
        {
            MEMPROF_POOL("inner");
            keep(malloc(1001));
            memprof_tag(keep(malloc(1002)), "tagged");
        }
        grown = keep(malloc(1003));
        run_threads(1, allocate_elsewhere);
    }
    keep(realloc(grown, 1004));
    keep(malloc(1006));
}

SITE void carve(char *at, size_t size)
{
    memprof_track_alloc("volume", at, size);
}

static void arena(void)
{
    char *memory = keep(malloc(1 << 20));
    for (int round = 0; round < 3; round++) {
        memprof_track_discard("volume");
        for (int i = 0; i < 10; i++)
            carve(memory + i * 1000, 1000);
        memprof_track_free("volume", memory);
    }
    memprof_track_alloc("other", memory + 50000, 70);
    memprof_track_discard("other");
}

SITE void *allocate_and_report(size_t size)
{
    void *block = keep(malloc(size));
    memprof_track_alloc("image", block, size);
    return block;
}

static void reported_heap_blocks(void)
{
    void *block = allocate_and_report(100000);
    memprof_track_free("image", block);
    free(block);

    block = allocate_and_report(100000);
    void *volatile stale = block;
    free(block);
    memprof_track_free("image", stale);

    allocate_and_report(100000);
    memprof_track_alloc("image", NULL, 10);
    memprof_track_free("image", NULL);
    memprof_tag(NULL, "image");
}

/* As when operator new reports every block, and some owners report theirs again. */
static void reported_by_two(void)
{
    void *block = allocate_and_report(1000);
    memprof_track_alloc("vertex", block, 1000);
    memprof_track_free("vertex", block);
    memprof_track_free("image", block);
    free(block);
}

static void known_by_handle(void)
{
    void *handle = keep(malloc(120));
    memprof_track_alloc("gpu_buffer", handle, 64 << 20);
}

static void discarded_heap_blocks(void)
{
    for (int i = 0; i < 1000; i++)
        free(allocate_and_report(10 + i % 200 * 16));
    void *kept = allocate_and_report(3000), *grown = keep(realloc(allocate_and_report(100), 200000));
    memprof_track_discard("image");
    allocate_and_report(77);
    free(kept);
    keep(grown);
}

static void nested_allocators(void)
{
    static char memory[4096];
    memprof_track_alloc("pages", memory, sizeof memory);
    memprof_track_alloc("objects", memory, 64);
    memprof_track_free("objects", memory);
}

static void wrong_pool(void)
{
    static char memory[64];
    memprof_track_alloc("image", memory, sizeof memory);
    memprof_track_free("vertex", memory);
}

static void freed_twice(void)
{
    static char memory[64];
    memprof_track_alloc("image", memory, sizeof memory);
    memprof_track_free("image", memory);
    memprof_track_free("image", memory);
}

static void reported_twice(void)
{
    static char memory[64];
    memprof_track_alloc("image", memory, sizeof memory);
    memprof_track_alloc("image", memory, sizeof memory);
}

static void unknown_tag(void)
{
    static char memory[64];
    memprof_tag(memory, "image");
}

SCENARIOS({"precedence", precedence}, {"arena", arena}, {"reported_heap_blocks", reported_heap_blocks},
          {"reported_by_two", reported_by_two}, {"nested_allocators", nested_allocators},
          {"wrong_pool", wrong_pool}, {"freed_twice", freed_twice}, {"reported_twice", reported_twice},
          {"unknown_tag", unknown_tag}, {"known_by_handle", known_by_handle},
          {"discarded_heap_blocks", discarded_heap_blocks})
