/* One pool holds a heap block and a block of the program's own allocator. */
#include <memprof.h>

#include "common.h"

SITE void load_sounds(void)
{
    static char slot[300];
    void *samples = keep(malloc(5000));
    memprof_tag(samples, "sound");
    memprof_track_alloc("sound", slot, sizeof slot);
    usleep(1000);
    memprof_track_free("sound", slot);
    free(samples);
}

int main(void)
{
    load_sounds();
    return 0;
}
