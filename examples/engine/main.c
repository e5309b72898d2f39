/* usage: example-engine [FRAMES [overlay]] */
#include <memprof.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "engine.h"

enum { DEFAULT_FRAMES = 120, FRAME_NS = 8000000, LEVEL_FRAMES = 50, IMAGE_FRAMES = 10, OVERLAY_FRAMES = 60 };

static void wait_for_display(uint64_t frame_start_ns)
{
    MEMPROF_ZONE_COLOR("wait for display", GREY);
    const uint64_t spent_ns = now_ns() - frame_start_ns;
    if (spent_ns < FRAME_NS)
        usleep((FRAME_NS - spent_ns) / 1000);
}

static void run_frame(unsigned frame)
{
    const uint64_t start_ns = now_ns();
    if (frame % LEVEL_FRAMES == 0)
        world_load_level(frame / LEVEL_FRAMES + 1);
    if (frame % IMAGE_FRAMES == 0)
        assets_request(frame / IMAGE_FRAMES);
    world_update(frame);
    renderer_draw(frame);
    wait_for_display(start_ns);
}

int main(int argc, char **argv)
{
    char *rest = "";
    const long frames = argc > 1 ? strtol(argv[1], &rest, 10) : DEFAULT_FRAMES;
    const int overlay = argc == 3 && strcmp(argv[2], "overlay") == 0;
    if (frames < 1 || *rest || argc > 2 + overlay) {
        fputs("usage: example-engine [FRAMES [overlay]]\n", stderr);
        return 2;
    }

    memprof_thread_name("main");
    assets_start();
    world_start();
    renderer_start();
    for (long frame = 0; frame < frames; frame++) {
        run_frame(frame);
        if (overlay && (frame + 1) % OVERLAY_FRAMES == 0)
            overlay_log();
        MEMPROF_FRAME();
    }
    memprof_message("shutting down");
    renderer_stop();
    world_stop();
    assets_stop();
    return 0;
}
