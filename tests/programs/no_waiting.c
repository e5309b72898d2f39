/* Does everything that needs the collector's attention, and then says that it got through. */
#include <dlfcn.h>
#include <memprof.h>

#include "common.h"

LEAK_AND_CHURN(1007, 2003)

#ifndef PLUGIN
SITE void rise_and_fall(int count)
{
    static void *blocks[1000];
    for (int i = 0; i < count; i++)
        blocks[i] = keep(malloc(3001));
    for (int i = 0; i < count; i++)
        free(blocks[i]);
}

static void use_plugin(const char *path)
{
    void *plugin = dlopen(path, RTLD_NOW);
    CHECK(plugin);
    ((void (*)(int))dlsym(plugin, "leak_here"))(3);
    CHECK(dlclose(plugin) == 0 && truncate(path, 0) == 0);
}

static void *leak_two(void *unused)
{
    leak_here(2);
    return unused;
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    rise_and_fall(1000);
    churn_here(1000000); /* many times what the rings hold */
    use_plugin(argv[1]);
    run_in_thread_and_child(leak_two);
    memprof_pool_totals pool;
    CHECK(memprof_read_pools(&pool, 1) == 1 && pool.total_count > 1000000);
    checkpoint("waiting");
    return 0;
}
#endif
