// Frees a block of its own size in each way, from a function that is named for it.
#include <dlfcn.h>
#include <memprof.h>

#include "common.h"

SITE void by_free(void *block)
{
    free(block);
    keep(&block);
}

SITE void by_delete(char *block)
{
    delete[] block;
    keep(&block);
}

SITE void by_dallocx(void *block)
{
    auto dallocx = reinterpret_cast<void (*)(void *, int)>(dlsym(RTLD_DEFAULT, "dallocx"));
    dallocx ? dallocx(block, 0) : free(block);
    keep(&block);
}

SITE void by_track_free(void *block)
{
    memprof_track_free("arena", block);
    keep(&block);
}

SITE void by_track_discard(const char *pool)
{
    memprof_track_discard(pool);
    keep(&pool);
}

int main()
{
    static char arena[7005];
    by_free(keep(malloc(7001)));
    by_delete(static_cast<char *>(keep(new char[7002])));
    by_dallocx(keep(malloc(7003)));
    memprof_track_alloc("arena", arena, 7004);
    by_track_free(arena);
    memprof_track_alloc("arena", arena, 7005);
    by_track_discard("arena");
    return 0;
}
