/* Frees wrongly, on an allocator that forgives it, and then carries on. -DALLOCATOR builds that allocator. */
#include "common.h"

#ifdef ALLOCATOR
void free(void *block)
{
    (void)block;
}
#else
#include "memprof.h"

LEAK_AND_CHURN(1007, 2003)

static char arena[64];

SITE void free_twice(void)
{
    void *volatile block = keep(malloc(4001));
    free(block);
    free(block);
    keep(arena);
}

SITE void free_interior(void)
{
    free(keep((char *)keep(malloc(4003)) + 16));
    keep(arena);
}

SITE void free_in_wrong_pool(void)
{
    memprof_track_alloc("meshes", arena, sizeof arena);
    memprof_track_free("textures", arena);
    keep(arena);
}

int main(void)
{
    for (int i = 0; i < 3; i++)
        free_twice();
    free_interior();
    free_in_wrong_pool();
    leak_here(7);
    return 0;
}
#endif
