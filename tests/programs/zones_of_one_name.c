/* Zones that share their names, entered by another thread, by a forked child and in a frame of main. */
#include <memprof.h>

#include "common.h"

SITE void update_physics(void)
{
    MEMPROF_ZONE("update");
    MEMPROF_ZONE("step");
    free(keep(malloc(100)));
}

SITE void update_audio(void)
{
    MEMPROF_ZONE("update");
    for (int i = 0; i < 2; i++) {
        MEMPROF_ZONE("mix");
        free(keep(malloc(3000)));
    }
    update_physics();
}

/* Zones from a macro share their file and line, and differ only in their function. */
#define DEFINE_LOADER(function, bytes) \
    SITE void function(void) \
    { \
        MEMPROF_ZONE("load"); \
        free(keep(malloc(bytes))); \
    }
#define DEFINE_LOADERS DEFINE_LOADER(load_mesh, 7) DEFINE_LOADER(load_sound, 11)
DEFINE_LOADERS

static void *tick(void *unused)
{
    (void)unused;
    MEMPROF_ZONE("tick");
    update_physics();
    update_audio();
    load_mesh();
    load_sound();
    return NULL;
}

int main(void)
{
    run_in_thread_and_child(tick);
    tick(NULL);
    MEMPROF_FRAME();
    return 0;
}
