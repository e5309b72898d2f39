/* Allocates from two explicit arenas, resizes in place, and uses the entry points that jemalloc lacks. */
#include <jemalloc/jemalloc.h>
#include <malloc.h>

#include "common.h"

static int new_arena(void)
{
    unsigned index;
    size_t size = sizeof index;
    CHECK(mallctl("arenas.create", &index, &size, NULL, 0) == 0);
    return MALLOCX_ARENA(index) | MALLOCX_TCACHE_NONE;
}

int main(void)
{
    int first = new_arena(), second = new_arena();
    for (int i = 0; i < 10; i++) {
        keep(rallocx(keep(mallocx(5001, first)), 5003, first));
        dallocx(keep(mallocx(5005, second | MALLOCX_ALIGN(64))), second);
    }

    void *shrinking = keep(mallocx(4 << 20, 0));
    CHECK(xallocx(shrinking, 1 << 20, 0, 0) == 1 << 20);
    void *unchanged = keep(mallocx(77, 0));
    CHECK(xallocx(unchanged, 1 << 30, 0, 0) < 1 << 30);

    free(keep(reallocarray(keep(malloc(5007)), 3, 5003)));
    return 0;
}
