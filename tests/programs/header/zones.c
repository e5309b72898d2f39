#include <inttypes.h>
#include <setjmp.h>
#include <signal.h>

#include "header/scenario.h"

static void descend(int levels)
{
    MEMPROF_ZONE("descend");
    free(keep(malloc(10)));
    for (int child = 0; levels > 1 && child < 2; child++)
        descend(levels - 1);
}

static void *work(void *index)
{
    char name[64];
    snprintf(name, sizeof name, "worker %d with a name past the kernel's limit", (int)(intptr_t)index);
    memprof_thread_name(name);
    for (int i = 0; i < 100; i++) {
        MEMPROF_ZONE("job");
        keep(malloc(1000));
        descend(3);
    }
    return NULL;
}

static void tree(void)
{
    run_threads(3, work);
}

static void plunge(int levels)
{
    MEMPROF_ZONE("plunge");
    if (levels > 1)
        plunge(levels - 1);
}

static void deep(void)
{
    plunge(5000);
    MEMPROF_ZONE("afterwards");
}

static void details(void)
{
    for (int i = 0; i < 2; i++) {
        MEMPROF_ZONE_AS(outer, "outer");
        MEMPROF_ZONE_COLOR("inner", 0x00ff00);
        if (i == 1) {
            memprof_zone_name(outer, "renamed");
            memprof_zone_text(outer, "it's <b>\"text\"</b>");
            memprof_zone_value(outer, 42);
            memprof_zone_color(outer, 0xff0000);
        }
    }
    memprof_message_color("level loaded", 0x0000ff);
    memprof_plot("triangles", 0.25);
    memprof_plot("triangles", -3e9);
}

static void frames(void)
{
    for (int frame = 0; frame < 5; frame++) {
        {
            MEMPROF_ZONE("tick");
            for (int i = 0; i <= frame; i++)
                free(keep(malloc(321)));
        }
        if (frame % 2) {
            memprof_frame_start("audio");
            memprof_frame_end("audio");
        }
        memprof_frame("physics");
        memprof_frame("physics");
        MEMPROF_FRAME();
    }
}

static void *end_anothers_zone(void *zone)
{
    memprof_zone_end(*(memprof_zone *)zone);
    return NULL;
}

static void ended_twice(void)
{
    MEMPROF_ZONE("outer");
    const memprof_zone zone = MEMPROF_ZONE_BEGIN("inner");
    memprof_zone_end(zone);
    memprof_zone_end(zone);
    MEMPROF_ZONE("afterwards");
}

static void ended_elsewhere(void)
{
    MEMPROF_ZONE("outer");
    memprof_zone inner = MEMPROF_ZONE_BEGIN("inner");
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, end_anothers_zone, &inner) == 0 && pthread_join(thread, NULL) == 0);
    memprof_zone_end(MEMPROF_ZONE_BEGIN("afterwards"));
}

static void jumped_over(void)
{
    static jmp_buf target;
    MEMPROF_ZONE("outer");
    {
        MEMPROF_ZONE("inner");
        if (!setjmp(target)) {
            MEMPROF_ZONE("skipped");
            longjmp(target, 1);
        }
    }
    MEMPROF_ZONE("afterwards");
}

static void crash(void)
{
    MEMPROF_ZONE("outer");
    memprof_zone_end(MEMPROF_ZONE_BEGIN("finished"));
    MEMPROF_ZONE("fatal");
    raise(SIGSEGV);
}

static void use_everywhere(const char *text)
{
    static char block[8];
    MEMPROF_ZONE_AS(zone, text);
    memprof_zone_name(zone, text);
    memprof_zone_text(zone, text);
    MEMPROF_POOL(text);
    void *heap_block = keep(malloc(555));
    memprof_tag(heap_block, text);
    free(heap_block);
    memprof_track_alloc(text, block, sizeof block);
    memprof_track_free(text, block);
    memprof_track_discard(text);
    memprof_message(text);
    memprof_plot(text, 1);
    memprof_thread_name(text);
    memprof_frame_start(text);
    memprof_frame_end(text);
    const memprof_gpu_zone pass = memprof_gpu_begin(memprof_gpu_create(text, 1, 64), NULL, text, 0);
    memprof_gpu_end(pass);
    memprof_gpu_times(pass, 1, 2);
}

static void null_names(void)
{
    use_everywhere(NULL);
    MEMPROF_ZONE("afterwards");
}

/* Three-byte characters, so that a careless cut splits one. */
static void long_texts(void)
{
    static char text[3 * 100000 + 1];
    for (size_t at = 0; at + 1 < sizeof text; at += 3)
        memcpy(text + at, "€", sizeof "€");
    use_everywhere(text);
    MEMPROF_ZONE("afterwards");
}

static void *count_on_a_thread(void *unused)
{
    descend(2);
    return unused;
}

static void read_back(void)
{
    for (int frame = 1; frame <= 3; frame++) {
        for (int i = 0; i < frame; i++) {
            MEMPROF_ZONE("tick");
            MEMPROF_POOL("mine");
            keep(malloc(100));
            free(keep(malloc(50)));
        }
        run_threads(2, count_on_a_thread);
        MEMPROF_FRAME();
    }
    memprof_zone_end(MEMPROF_ZONE_BEGIN("tick"));

    memprof_zone_times zones[8];
    memprof_pool_totals pools[8];
    const size_t zone_count = memprof_read_zones(zones, 8), pool_count = memprof_read_pools(pools, 8);
    CHECK(memprof_read_zones(NULL, 0) == zone_count && memprof_read_zones(zones, 1) == zone_count);
    for (const memprof_zone_times *zone = zones; zone < zones + zone_count; zone++)
        printf("%s %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 "\n", zone->name,
               zone->calls, zone->total_ns, zone->self_ns, zone->frame_calls, zone->frame_total_ns,
               zone->frame_self_ns);
    for (const memprof_pool_totals *pool = pools; pool < pools + pool_count; pool++)
        printf("%s %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 "\n", pool->name,
               pool->live_bytes, pool->live_count, pool->peak_bytes, pool->total_bytes, pool->total_count);
}

static void forked(void)
{
    pid_t child;
    {
        MEMPROF_ZONE("around fork");
        MEMPROF_POOL("inherited");
        child = fork();
        keep(malloc(child ? 11 : 22));
    }
    memprof_zone_end(MEMPROF_ZONE_BEGIN("afterwards"));
    if (child)
        reap(child);
}

SCENARIOS({"tree", tree}, {"deep", deep}, {"details", details}, {"frames", frames},
          {"ended_twice", ended_twice}, {"ended_elsewhere", ended_elsewhere}, {"jumped_over", jumped_over},
          {"crash", crash}, {"null_names", null_names}, {"long_texts", long_texts}, {"read_back", read_back},
          {"forked", forked})
