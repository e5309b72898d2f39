// build: -ljemalloc
// expect: size=40009 allocs=100 live=4 function=via_mallocx
// expect: size=40013 allocs=100 live=4 function=via_malloc
// expect: size=80021 allocs=48 live=3 function=via_rallocx
// Is linked to jemalloc and mixes its own functions with the standard ones, so that a block
// made by one family is often released by the other.
#include <jemalloc/jemalloc.h>

#include "common.h"

SITE void *via_mallocx(void)
{
    return keep(mallocx(40009, MALLOCX_ALIGN(64)));
}
SITE void *via_malloc(void)
{
    return keep(malloc(40013));
}
SITE void *via_rallocx(void *p)
{
    return keep(rallocx(p, 80021, 0));
}

int main(void)
{
    for (int i = 0; i < 100; i++) {
        void *a = via_mallocx(), *b = via_malloc();
        CHECK((uintptr_t)a % 64 == 0 && sallocx(b, 0) == nallocx(40013, 0));
        if (i < 4)
            continue;
        if (i % 2) {
            free(a);
            sdallocx(b, 40013, 0);
        } else {
            sdallocx(a, 40009, MALLOCX_ALIGN(64));
            b = via_rallocx(b);
            if (i >= 10)
                dallocx(b, 0);
        }
    }
    return 0;
}
