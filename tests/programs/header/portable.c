/* Uses all of memprof.h, as strict C or C++, in a program or (with -DLIBRARY) a library. */
#include <dlfcn.h>
#include <errno.h>
#include <memprof.h>
#include <stdio.h>
#include <stdlib.h>

static char changing_name[] = "name 0";

static void named_at_run_time(const char *name, uint32_t color)
{
    MEMPROF_ZONE(changing_name);
    MEMPROF_ZONE_COLOR(name, color);
}

static void use_pools(void)
{
    static char arena[64];
    const char *only_for_memprof = "scoped";
    MEMPROF_POOL(only_for_memprof);
    void *volatile block = malloc(100);
    free(block);

    void *fresh = malloc(200);
    memprof_tag(fresh, "tagged");
    free(fresh);

    memprof_track_alloc("tracked", arena, 30);
    memprof_track_free("tracked", arena);
    memprof_track_discard("tracked");
    memprof_pool_leave(memprof_pool_enter("entered"));
}

static void use_the_rest(void)
{
    memprof_thread_name("portable");
    memprof_message("plain");
    memprof_snapshot("portable");
    memprof_message_color("coloured", 0x010203);
    memprof_plot("plot", 1.5);
    memprof_frame("set");
    memprof_frame_start("gaps");
    memprof_frame_end("gaps");
    MEMPROF_FRAME();

    memprof_zone_times zones[1];
    memprof_pool_totals pools[1];
    if ((memprof_read_zones(zones, 1) && memprof_read_pools(pools, 1)) != memprof_present())
        abort();

    const memprof_gpu gpu = memprof_gpu_create("queue", 1, 64);
    memprof_gpu_calibrate(gpu, 1000, 0);
    const memprof_gpu_zone pass = memprof_gpu_begin(gpu, NULL, "pass", 0);
    memprof_gpu_end(pass);
    memprof_gpu_times(pass, 2000, 3000);
}

#ifdef __cplusplus
extern "C"
#endif
    void
    instrumented(void)
{
    MEMPROF_ZONE("first");
    MEMPROF_ZONE_AS(zone, "second");
    memprof_zone_text(zone, "text");
    memprof_zone_value(zone, 7);
    memprof_zone_color(zone, 0x112233);

    const memprof_zone begun = MEMPROF_ZONE_BEGIN("begun");
    memprof_zone_name(begun, "begun");
    memprof_zone_end(begun);

    named_at_run_time("one", 1);
    changing_name[5] = '1';
    named_at_run_time("two", 2);
    use_pools();
    use_the_rest();
}

#ifndef LIBRARY
int main(void)
{
    if (errno != 0 || dlerror())
        return 1;
    instrumented();
    puts(memprof_present() ? "present" : "absent");
    return 0;
}
#endif
