/* Tracy's C functions, as an engine's own macros call them. */
#include <tracy/TracyC.h>

#include "header/scenario.h"

#ifdef TRACY_ENABLE
static const struct ___tracy_source_location_data at = {"static", "draw", "game.c", 1, 0};

static uint64_t allocate(const char *name)
{
    return ___tracy_alloc_srcloc_name(2, "ai.lua, not this", 6, "think, not this", 5, name, strlen(name), 3);
}

/* The calls that are an argument short are those of 0.10 or 0.14. */
static void forms(void)
{
    static char blocks[4];
    ___tracy_emit_zone_end(___tracy_emit_zone_begin_callstack(&at, 5, 1));
    ___tracy_emit_zone_end(
        ___tracy_emit_zone_begin_alloc(___tracy_alloc_srcloc(2, "ai.lua", 6, "think", 5), 1));
    ___tracy_emit_zone_end(___tracy_emit_zone_begin_alloc(allocate("inactive"), 0));
    const TracyCZoneCtx zone = ___tracy_emit_zone_begin_alloc_callstack(allocate("named"), 5, 1);
    ___tracy_emit_zone_text_fmt(zone, "%0300d", 7);
    ___tracy_emit_zone_end(zone);
    ___tracy_emit_memory_alloc_named(blocks, 1, 1, "pool");
    ___tracy_emit_memory_alloc_named(blocks + 1, 2, "pool");
    ___tracy_emit_memory_alloc_callstack_named(blocks + 2, 4, 5, "pool");
    ___tracy_emit_memory_alloc_callstack_named(blocks + 3, 8, 5, 0, "pool");
    ___tracy_emit_memory_free_named(blocks, "pool");
    ___tracy_emit_memory_free_callstack_named(blocks + 1, 5, 0, "pool");
    ___tracy_emit_memory_free_callstack_named(blocks + 2, 5, "pool");
    ___tracy_emit_memory_alloc(blocks, 16);
    ___tracy_emit_memory_alloc_callstack(blocks + 1, 32, 5, 0);
    ___tracy_emit_memory_free(blocks, 0);
}

/* One buffer holds every name, and a third of the locations are never used. */
static void many_locations(void)
{
    char name[16];
    for (int i = 0; i < 300000; i++) {
        snprintf(name, sizeof name, "job %d", i % 10);
        const struct ___tracy_source_location_data reused = {name, "think", "ai.lua", 2, 3};
        const uint64_t allocated = allocate(name);
        CHECK(allocated != 0);
        if (i % 3)
            ___tracy_emit_zone_end(i % 3 == 1 ? ___tracy_emit_zone_begin_alloc(allocated, 1)
                                              : ___tracy_emit_zone_begin(&reused, 1));
    }
}

/* The zones in between leave the hooks on their fast path, or now and then not. */
static void many_locks(void)
{
    static TracyCLockCtx locks[20000];
    for (int i = 0; i < 40000; i++) {
        ___tracy_emit_zone_end(___tracy_emit_zone_begin(&at, 1));
        if (i < 20000)
            locks[i] = ___tracy_announce_lockable_ctx(&at);
        else if (i % 100)
            ___tracy_terminate_lockable_ctx(locks[i - 20000]);
    }
}

static void create(uint8_t context, int64_t ticks, float period)
{
    ___tracy_emit_gpu_new_context((struct ___tracy_gpu_new_context_data){ticks, period, context, 0, 2});
}

static void begin(uint8_t context, uint16_t query, const char *name)
{
    ___tracy_emit_gpu_zone_begin_alloc_serial(
        (struct ___tracy_gpu_zone_begin_data){allocate(name), query, context});
}

static void end(uint8_t context, uint16_t query)
{
    ___tracy_emit_gpu_zone_end((struct ___tracy_gpu_zone_end_data){query, context});
}

static void report(uint8_t context, uint16_t query, int64_t ticks)
{
    ___tracy_emit_gpu_time_serial((struct ___tracy_gpu_time_data){ticks, query, context});
}

static void whole_zone(uint8_t context, const char *name, int64_t start_ticks, int64_t end_ticks)
{
    begin(context, 100, name);
    end(context, 101);
    report(context, 100, start_ticks);
    report(context, 101, end_ticks);
}

enum { CONTEXTS = 3, QUERIES = 64 };

static struct {
    int64_t ticks, awaited[QUERIES], starts[QUERIES];
    int open[QUERIES], depth;
} queues[CONTEXTS];

/* Random zones whose times come in any order, from few queries. Prints each one's name, parent and ticks. */
static void random_gpu_zones(void)
{
    uint64_t seed = 1;
    for (int context = 0; context < CONTEXTS; context++)
        create((uint8_t)(context * 127), 0, (float)context + 1);
    for (int step = 1; step < 30000; step++) {
        const uint8_t index = (uint8_t)(next_random(&seed) % CONTEXTS), context = (uint8_t)(index * 127);
        const uint16_t query = (uint16_t)(next_random(&seed) % QUERIES);
        __typeof__(&queues[0]) queue = &queues[index];
        queue->ticks += 1 + (int64_t)(next_random(&seed) % 100);
        if (queue->awaited[query]) {
            report(context, query, queue->awaited[query]);
            queue->awaited[query] = 0;
        } else if (step < 20000 && (!queue->depth || (queue->depth < 8 && next_random(&seed) % 2))) {
            char name[16];
            snprintf(name, sizeof name, "%d", step);
            begin(context, query, name);
            queue->open[++queue->depth] = step;
            queue->starts[queue->depth] = queue->awaited[query] = queue->ticks;
        } else if (queue->depth) {
            end(context, query);
            queue->awaited[query] = queue->ticks;
            printf("%d %d %ld\n", queue->open[queue->depth], queue->open[queue->depth - 1],
                   (queue->ticks - queue->starts[queue->depth]) * (index + 1));
            queue->depth--;
        }
    }
}

static void *end_elsewhere(void *unused)
{
    end(0, 1);
    return unused;
}

static void gpu_misuse(void)
{
    whole_zone(0, "without a context", 1, 2);
    create(0, 0, 1);
    end(0, 0);
    report(0, 7, 1);
    begin(0, 100, "overwritten");
    end(0, 101);
    whole_zone(0, "backwards", 2, 1);
    ___tracy_emit_gpu_zone_begin((struct ___tracy_gpu_zone_begin_data){(uintptr_t)&at, 0, 0});
    run_threads(1, end_elsewhere);
    report(0, 1, 30);
    report(0, 0, 10);
    begin(0, 0, "never ended");
    create(0, 0, 2);
    ___tracy_emit_gpu_context_name((struct ___tracy_gpu_context_name_data){0, "second, not this", 6});
    whole_zone(0, "afterwards", 10, 30);
}

/* The GPU's clock is the CPU's. Context 0 says so, and context 1 makes its first reading up. */
static void gpu_zones_told_afterwards(void)
{
    create(0, ___tracy_get_time(), 1);
    create(1, 0, 1);
    const int64_t start = ___tracy_get_time();
    usleep(30000);
    for (uint8_t context = 0; context < 2; context++) {
        whole_zone(context, "first", start, start + 10000000);
        whole_zone(context, "second", start + 15000000, start + 20000000);
    }
}

static void gpu_pause(void)
{
    create(0, 0, 1);
    begin(0, 0, "outer");
    checkpoint("pause");
    whole_zone(0, "left out", 20, 30);
    begin(0, 2, "left out too");
    checkpoint("resume");
    end(0, 3);
    end(0, 1);
    for (uint16_t query = 0; query < 4; query++)
        report(0, query, query == 1 ? 100 : 10 + query);
}

SCENARIOS({"forms", forms}, {"many_locations", many_locations}, {"many_locks", many_locks},
          {"random_gpu_zones", random_gpu_zones}, {"gpu_misuse", gpu_misuse},
          {"gpu_zones_told_afterwards", gpu_zones_told_afterwards}, {"gpu_pause", gpu_pause})
#endif
