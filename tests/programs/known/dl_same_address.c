// plugins: A B
// expect: size=23003 allocs=100 live=0 function=churn_here
// expect: size=38011 allocs=5 live=5 function=plugin_a_leak
// expect: size=38039 allocs=5 live=5 function=plugin_b_leak
// Loads, uses and unloads two libraries in turn, so that they normally occupy the same
// address. Their code has the same layout but different function names and frame sizes.
#include <dlfcn.h>
#include <link.h>

#include "common.h"

#if defined PLUGIN_A || defined PLUGIN_B
#ifdef PLUGIN_A
#define NAME plugin_a_leak
enum { SIZE = 38011, FRAME = 256 };
#else
#define NAME plugin_b_leak
enum { SIZE = 38039, FRAME = 2048 };
#endif

static SITE void fill(char *p, size_t n)
{
    memset(p, 0x5a, n);
}

SITE void NAME(void)
{
    char frame[FRAME];
    fill(frame, sizeof frame);
    keep(malloc(SIZE));
    keep(frame);
}
#else

LEAK_AND_CHURN(1, 23003)

static void *use(const char *path, const char *name)
{
    void *library = dlopen(path, RTLD_NOW);
    CHECK(library != NULL);
    void (*leak)(void) = (void (*)(void))dlsym(library, name);
    CHECK(leak != NULL);
    leak();
    CHECK(dlclose(library) == 0);
    return (void *)leak;
}

int main(int argc, char **argv)
{
    int shared = 0;
    CHECK(argc > 2);
#ifdef READS_R_DEBUG
    CHECK(_r_debug.r_map != NULL);
#endif
    for (int i = 0; i < 5; i++) {
        churn_here(20);
        void *a = use(argv[1], "plugin_a_leak");
        shared += a == use(argv[2], "plugin_b_leak");
    }
    if (!shared)
        fputs("note: the libraries never shared an address\n", stderr);
    return 0;
}
#endif
