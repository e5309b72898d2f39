/* usage: late_plugin PLUGIN. Allocates, then loads the plug-in and allocates through it. */
#include <dlfcn.h>
#include <memprof.h>

#include "common.h"

#ifdef PLUGIN
SITE void plugin_here(void)
{
    keep(malloc(5003));
}

SITE void from_plugin(void (*call_back)(int))
{
    call_back(5);
    plugin_here();
}
#else
LEAK_AND_CHURN(1007, 200003)

SITE void last_here(void)
{
    keep(malloc(11));
}

int main(int argc, char **argv)
{
    leak_here(3);
    churn_here(10);
    usleep(50000);
    void *plugin = argc == 2 ? dlopen(argv[1], RTLD_NOW) : NULL;
    CHECK(plugin);
    for (int round = 0; round < 2; round++) {
        ((void (*)(void (*)(int)))dlsym(plugin, "from_plugin"))(leak_here);
        memprof_tag(&round, "nowhere");
        churn_here(10);
        leak_here(2);
        usleep(20000);
    }
    last_here();
    checkpoint("waiting");
    return 0;
}
#endif
