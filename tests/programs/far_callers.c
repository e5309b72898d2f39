/* One site, reached from callers that lie beyond its frames: far_callers LEVEL_BLOCKS MENU_BLOCKS. */
#include <memprof.h>

#include "common.h"

#define PASS_ON(name, callee) \
    SITE void *name(void) \
    { \
        return keep(callee()); \
    }

SITE void *new_pixels(void)
{
    return keep(malloc(1000));
}

PASS_ON(decode, new_pixels)
PASS_ON(read_image, decode)
#ifdef TAIL_CALL
SITE void *find_texture(void)
{
    return read_image();
}
#else
PASS_ON(find_texture, read_image)
#endif
PASS_ON(get_texture, find_texture)
PASS_ON(load_level, get_texture)
PASS_ON(load_menu, get_texture)

SITE void descend(int levels)
{
    free(keep(levels == 0 ? malloc(77) : (descend(levels - 1), malloc(0))));
}

int main(int argc, char **argv)
{
    static char arena[8][64];
    CHECK(argc >= 3);
    for (long i = strtol(argv[1], NULL, 10); i > 0; i--)
        load_level();
    for (long i = strtol(argv[2], NULL, 10); i > 0; i--)
        load_menu();
    for (int i = 0; argc > 3 && strcmp(argv[3], "tracked") == 0 && i < 8; i++)
        memprof_track_alloc("arena", arena[i], sizeof arena[i]);
    if (argc > 3 && strcmp(argv[3], "deep") == 0)
        descend(400);
    return 0;
}
