// expect: size=30011 allocs=20 live=3 function=via_malloc
// expect: size=30021 allocs=20 live=3 function=via_calloc
// expect: size=30033 allocs=20 live=3 function=via_reallocarray
// expect: size=30041 allocs=20 live=3 function=via_posix_memalign
// expect: size=30080 allocs=20 live=3 function=via_aligned_alloc
// expect: size=30061 allocs=20 live=3 function=via_memalign
// expect: size=30071 allocs=20 live=3 function=via_valloc
// expect: size=30083 allocs=20 live=3 function=via_pvalloc
// expect: size=30091 allocs=20 live=3 function=via_strdup
// expect: size=30103 allocs=20 live=3 function=via_strndup
// Calls each C allocation function 20 times, checks alignment and contents, and frees all but
// three blocks from each.
#include <malloc.h>

#include "common.h"

static char text[30091];

static void *aligned(void *p, size_t to)
{
    CHECK((uintptr_t)p % to == 0);
    return p;
}

SITE void *via_malloc(void)
{
    return keep(malloc(30011));
}
SITE void *via_reallocarray(void)
{
    return keep(reallocarray(NULL, 3, 10011));
}
SITE void *via_aligned_alloc(void)
{
    return aligned(keep(aligned_alloc(128, 30080)), 128);
}
SITE void *via_memalign(void)
{
    return aligned(keep(memalign(512, 30061)), 512);
}
SITE void *via_valloc(void)
{
    return aligned(keep(valloc(30071)), 4096);
}
SITE void *via_pvalloc(void)
{
    return aligned(keep(pvalloc(30083)), 4096);
}
SITE void *via_strdup(void)
{
    return keep(strdup(text));
}

SITE void *via_strndup(void)
{
    static char longer[40000];
    memset(longer, 'y', sizeof longer);
    return keep(strndup(longer, 30102));
}

SITE void *via_calloc(void)
{
    char *p = keep(calloc(3, 10007));
    for (int i = 0; i < 30021; i++)
        CHECK(p[i] == 0);
    return p;
}

SITE void *via_posix_memalign(void)
{
    void *p;
    CHECK(posix_memalign(&p, 256, 30041) == 0);
    return aligned(keep(p), 256);
}

int main(void)
{
    void *(*const makers[])(void) = {
        via_malloc,   via_calloc, via_reallocarray, via_posix_memalign, via_aligned_alloc,
        via_memalign, via_valloc, via_pvalloc,      via_strdup,         via_strndup,
    };
    memset(text, 'x', sizeof text - 1);
    for (size_t m = 0; m < sizeof makers / sizeof *makers; m++)
        for (int i = 0; i < 20; i++) {
            void *p = makers[m]();
            CHECK(malloc_usable_size(p) >= 30011);
            memset(keep(p), 0xa5, 30011);
            if (i >= 3)
                free(keep(p));
        }

    /* A refused request makes no block, whatever the result variable held before. */
    void *stale = text;
    volatile size_t bad_alignment = 24;
    CHECK(posix_memalign(&stale, bad_alignment, 30041) == EINVAL);
    return 0;
}
