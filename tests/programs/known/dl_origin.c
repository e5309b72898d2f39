// plugins: A B
// expect: size=23203 allocs=100 live=0 function=churn_here
// expect: size=39503 allocs=7 live=7 function=sibling_leak
// One library loads a second from its own directory through $ORIGIN, which the loader resolves
// from the caller of dlopen. Both libraries must be in the same directory.
#include <dlfcn.h>

#include "common.h"

#if defined PLUGIN_A
void run_sibling(const char *file)
{
    char path[512];
    snprintf(path, sizeof path, "$ORIGIN/%s", file);
    void *second = dlopen(path, RTLD_NOW);
    CHECK(second != NULL);
    void (*leak)(void) = (void (*)(void))dlsym(second, "sibling_leak");
    CHECK(leak != NULL);
    for (int i = 0; i < 7; i++)
        leak();
}
#elif defined PLUGIN_B
SITE void sibling_leak(void)
{
    keep(malloc(39503));
}
#else

LEAK_AND_CHURN(1, 23203)

int main(int argc, char **argv)
{
    CHECK(argc > 2);
    void *first = dlopen(argv[1], RTLD_NOW);
    CHECK(first != NULL);
    void (*run)(const char *) = (void (*)(const char *))dlsym(first, "run_sibling");
    CHECK(run != NULL);
    run(basename(argv[2]));
    churn_here(100);
    return 0;
}
#endif
