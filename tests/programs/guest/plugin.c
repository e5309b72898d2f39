/*
 * As it is, a program that opens the library in its argument, or else has it linked, and calls its `start`.
 * The macros make it one of the libraries.
 */
#include <dlfcn.h>

#include "common.h"

#if defined(LZMA)

int lzma_newer(void)
{
    return 7;
}

#elif defined(ON_LZMA)

int lzma_newer(void);

void start(void)
{
    CHECK(lzma_newer() == 7);
}

#elif defined(ON_JEMALLOC)

#include <jemalloc/jemalloc.h>

void start(void)
{
    char *block = memset(keep(mallocx(100, 0)), 1, 100);
    CHECK(sallocx(block, 0) == 112 && xallocx(block, 101, 0, 0) == 112);
    block = keep(rallocx(block, 5000, MALLOCX_ZERO));
    CHECK(block[99] == 1 && sallocx(block, 0) == nallocx(5000, 0));
    sdallocx(block, 5000, 0);
    dallocx(keep(mallocx(1, MALLOCX_ALIGN(64))), 0);
}

#elif defined(IDLE)

void start(void)
{
}

#else

LEAK_AND_CHURN(15209, 25207)

int main(int argc, char **argv)
{
    void *plugin = argc > 1 ? keep(dlopen(argv[1], RTLD_LAZY)) : RTLD_DEFAULT;
    ((void (*)(void))keep(dlsym(plugin, "start")))();
    leak_here(3);
    return 0;
}

#endif
