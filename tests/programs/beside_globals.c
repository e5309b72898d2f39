/* Loads a library whose zeroed globals the kernel merges with the large block above them. */
#ifdef LIBRARY
int initialized = 1;
char zeroed[1 << 20];
#else
#include <dlfcn.h>

#include "common.h"

static void *volatile block;

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    block = memset(keep(malloc(40 << 20)), 1, 40 << 20);
    memset(keep(dlsym(keep(dlopen(argv[1], RTLD_NOW)), "zeroed")), 1, 1 << 20);
    return 0;
}
#endif
