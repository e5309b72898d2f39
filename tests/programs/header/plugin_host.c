/* Knows nothing of memprof. Loads, runs and unloads the library that it is given, twice. */
#include <dlfcn.h>

#include "common.h"

int main(int argc, char **argv)
{
    for (int round = 0; round < 2; round++) {
        void *library = dlopen(argv[argc - 1], RTLD_NOW | RTLD_LOCAL);
        CHECK(library && !dlerror());
        ((void (*)(void))keep(dlsym(library, "instrumented")))();
        CHECK(dlclose(library) == 0);
    }
    return 0;
}
