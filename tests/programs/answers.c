/* A small game whose leaks, peak, temporaries, zones and frames are known to the byte. */
#include "common.h"
#include "memprof.h"

enum { FRAMES = 20, SLOW_FRAME = 10 };

void *volatile settings, *volatile cache[FRAMES], *volatile assets[3];

SITE void lose_blocks(void)
{
    for (volatile int i = 0; i < 7; i++)
        keep(malloc(1000));
}

SITE void lose_list(void)
{
    void *head = NULL;
    for (volatile int i = 0; i < 3; i++) {
        void **node = keep(calloc(1, 100));
        *node = head;
        head = keep(node);
    }
}

SITE void keep_settings(void)
{
    settings = keep(malloc(5000));
}

SITE void grow_by_steps(void)
{
    char *text = NULL;
    for (volatile size_t size = 100; size <= 1000; size += 100)
        text = keep(realloc(text, size));
    free(text);
}

SITE void scratch(size_t size)
{
    free(keep(malloc(size)));
}

SITE void every_frame(void)
{
    for (volatile int i = 0; i < 2; i++)
        scratch(64);
}

SITE void warm_up(void)
{
    scratch(3000);
}

SITE void mix_audio(void)
{
    scratch(48);
}

SITE void *decode_image(size_t size)
{
    return keep(malloc(size));
}

SITE void *scale_image(size_t size)
{
    return keep(malloc(size));
}

SITE void hitch(void)
{
    MEMPROF_POOL("image");
    void *whole = decode_image(1000000);
    void *half = scale_image(500000);
    usleep(400000);
    free(whole);
    free(half);
}

SITE void grow_cache(int frame)
{
    MEMPROF_POOL("vertex");
    cache[frame] = keep(malloc(256));
}

SITE void update(int frame)
{
    MEMPROF_ZONE("update");
    every_frame();
    if (frame < 2)
        warm_up();
    MEMPROF_ZONE("physics");
    if (frame == SLOW_FRAME)
        hitch();
}

SITE void play_frame(int frame)
{
    MEMPROF_ZONE("frame");
    update(frame);
    MEMPROF_ZONE("render");
    grow_cache(frame);
}

SITE void *load_assets(void *unused)
{
    memprof_thread_name("loader");
    MEMPROF_ZONE("load");
    MEMPROF_POOL("a \"pool\",\n\033[31m\xff");
    for (volatile int i = 0; i < 3; i++)
        assets[i] = keep(malloc(30000));
    return unused;
}

int main(void)
{
    lose_blocks();
    lose_list();
    keep_settings();
    grow_by_steps();
    memprof_message("loaded");
    for (volatile int frame = 0; frame < FRAMES; frame++) {
        play_frame(frame);
        if (frame % 5 == 0) {
            memprof_frame_start("audio");
            mix_audio();
            memprof_frame_end("audio");
        }
        MEMPROF_FRAME();
    }
    memprof_message("played");
    run_threads(1, load_assets);
    return 0;
}
