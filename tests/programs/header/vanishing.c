/* With -DMEMPROF_DISABLE this must give the same object code as with -DBARE. */
#include <stddef.h>
#ifdef BARE
#define INSTRUMENT(...)
#else
#include <memprof.h>
#define INSTRUMENT(...) __VA_ARGS__
#endif

double expensive(void);

void *work(void *block, size_t size)
{
    INSTRUMENT(MEMPROF_ZONE("zone"); MEMPROF_POOL("pool"); memprof_tag(block, "tag"););
    INSTRUMENT(memprof_track_alloc("own", block, size); memprof_track_free("own", block););
    INSTRUMENT(memprof_track_discard("own"); memprof_message("text"); memprof_plot("plot", expensive()););
    INSTRUMENT(MEMPROF_FRAME(););
    return (char *)block + size;
}
