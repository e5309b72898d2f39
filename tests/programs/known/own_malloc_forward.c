// build: -fno-builtin
// expect: size=43013 allocs=100 live=0 function=forward_malloc
// expect: size=43019 allocs=7 live=7 function=forward_malloc
// Defines malloc and free in the executable as counting wrappers that pass each call to the
// next definition, found with dlsym.
#include <dlfcn.h>
#include <stdatomic.h>

#include "common.h"

static atomic_long calls;

SITE void *forward_malloc(size_t size)
{
    static void *(*next)(size_t);
    if (!next)
        next = (void *(*)(size_t))dlsym(RTLD_NEXT, "malloc");
    void *p = next(size);
    calls++;
    return p;
}

SITE void *malloc(size_t size)
{
    return forward_malloc(size);
}

SITE void free(void *p)
{
    static void (*next)(void *);
    if (!next)
        next = (void (*)(void *))dlsym(RTLD_NEXT, "free");
    next(p);
}

int main(void)
{
    for (int i = 0; i < 100; i++)
        free(keep(malloc(43013)));
    for (int i = 0; i < 7; i++)
        keep(malloc(43019));
    CHECK(calls >= 107);
    return 0;
}
