// A plugin for plugin_host.c. With -DDEPENDENCY it is a library that the plugin needs.
#include <sys/mman.h>

#include "common.h"

#ifdef DEPENDENCY

SITE void leak_in_dependency()
{
    keep(aligned_alloc(64, 640));
}

#else

extern "C" void leak_in_dependency();

static void *volatile registry;

SITE __attribute__((constructor)) void leak_in_constructor()
{
    keep(malloc(111));
}

// The first block is held only through a mapping and a block of the plugin's.
SITE void plugin_run(void *to_hold, void *to_free)
{
    auto **table = static_cast<void **>(calloc(100, sizeof(void *)));
    table[50] = to_hold;
    registry = mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    *static_cast<void **>(registry) = table;
    free(to_free);
    keep(new char[444]);
    leak_in_dependency();
}

#endif
