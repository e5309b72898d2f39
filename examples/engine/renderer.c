/* Pool tags, GPU zones through the API-neutral core, and GPU buffers as tracked blocks. */
#include <memprof.h>
#include <stdlib.h>

#include "engine.h"

enum { MESHES = 24, VERTEX_BYTES = 32, TIMERS = 64 };

struct mesh {
    void *vertices;
    size_t count;
};

/* A GPU zone whose timestamps have not been reported yet. */
struct timer {
    memprof_gpu_zone zone;
    struct gpu_query start, end;
};

static struct mesh meshes[MESHES];
static struct timer timers[TIMERS];
static unsigned timers_begun, timers_reported;
static memprof_gpu gpu;

static void report_finished_timers(void)
{
    for (; timers_reported != timers_begun; timers_reported++) {
        const struct timer *timer = &timers[timers_reported % TIMERS];
        if (!gpu_query_ready(&timer->end))
            return;
        memprof_gpu_times(timer->zone, timer->start.ticks, timer->end.ticks);
    }
}

static struct timer *begin_timer(const char *name, uint32_t color)
{
    struct timer *timer = &timers[timers_begun++ % TIMERS];
    timer->zone = memprof_gpu_begin(gpu, NULL, name, color);
    timer->start = gpu_write_timestamp();
    return timer;
}

static void end_timer(struct timer *timer)
{
    memprof_gpu_end(timer->zone);
    timer->end = gpu_write_timestamp();
}

static void release_mesh(struct mesh *mesh)
{
    if (!mesh->vertices)
        return;
    memprof_track_free("gpu_buffer", mesh);
    free(mesh->vertices);
}

static void rebuild_mesh(struct mesh *mesh, size_t count)
{
    MEMPROF_ZONE_AS(zone, "rebuild mesh");
    memprof_zone_value(zone, count);
    release_mesh(mesh);
    mesh->count = count;
    mesh->vertices = filled(malloc(count * VERTEX_BYTES), count * VERTEX_BYTES);
    memprof_tag(mesh->vertices, "vertex");
    /* Its copy on the GPU has no address here: any value that is unique in the pool will do. */
    memprof_track_alloc("gpu_buffer", mesh, count * VERTEX_BYTES);
}

/* Allocates in every frame, and grows one step at a time: `memprof frames` and `temporary` point here. */
static void build_draw_list(void)
{
    MEMPROF_ZONE("build draw list");
    size_t triangles = 0;
    void *list = NULL;
    for (size_t i = 0; i < MESHES; i++) {
        list = filled(realloc(list, (i + 1) * 96), (i + 1) * 96);
        triangles += meshes[i].count / 3;
    }
    memprof_plot("triangles", (double)triangles);
    free(list);
}

static void draw_pass(const char *name, unsigned cpu_us, unsigned gpu_us)
{
    MEMPROF_ZONE(name);
    struct timer *timer = begin_timer(name, 0);
    compute(cpu_us);
    gpu_draw(gpu_us);
    end_timer(timer);
}

void renderer_start(void)
{
    gpu = memprof_gpu_create("graphics", GPU_TICK_NS, GPU_VALID_BITS);
}

void renderer_draw(unsigned frame)
{
    MEMPROF_ZONE_COLOR("render", BLUE);
    if (frame % 30 == 0)
        memprof_gpu_calibrate(gpu, gpu_read_clock(), 0);
    report_finished_timers();
    rebuild_mesh(&meshes[frame % MESHES], 1500 + frame * 677 % 3000);
    build_draw_list();

    struct timer *timer = begin_timer("scene", BLUE);
    draw_pass("shadows", 250, 900);
    draw_pass("geometry", 600, 2200 + frame % 16 * 50);
    draw_pass("post-process", 150, 700);
    end_timer(timer);
}

void renderer_stop(void)
{
    gpu_finish();
    memprof_gpu_calibrate(gpu, gpu_read_clock(), 0);
    report_finished_timers();
    for (int i = 0; i < MESHES; i++)
        release_mesh(&meshes[i]);
}
