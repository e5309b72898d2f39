// build: -pthread -Wl,--as-needed
// plugins: A
// expect: size=17101 allocs=30 live=0 function=guarded_block
// expect: size=27103 allocs=10 live=10 function=plugin_new
// An executable without the C++ runtime loads, with RTLD_LOCAL, a C++ library that uses operator new, throws,
// catches std::bad_alloc and leaves a thread by pthread_exit. Every destructor must run.
#include <dlfcn.h>

#include "common.h"

#ifdef PLUGIN_A
#include <new>
#include <stdexcept>

static int destroyed;
static volatile size_t too_big = SIZE_MAX / 4;

SITE void *guarded_block()
{
    return keep(malloc(17101));
}

SITE void plugin_new()
{
    keep(new char[27103]);
}

struct Guard {
    void *block = guarded_block();
    ~Guard()
    {
        free(block);
        destroyed++;
    }
};

static void *leave_thread(void *)
{
    Guard guard;
    pthread_exit(nullptr);
}

extern "C" int plugin_run()
{
    try {
        Guard guard;
        throw std::runtime_error("thrown on purpose");
    } catch (const std::runtime_error &) {
        plugin_new();
    }
    try {
        Guard guard;
        keep(operator new(too_big));
    } catch (const std::bad_alloc &) {
        run_threads(1, leave_thread);
    }
    return destroyed;
}
#else
int main(int argc, char **argv)
{
    CHECK(argc > 1);
    auto run = reinterpret_cast<int (*)()>(keep(dlsym(keep(dlopen(argv[1], RTLD_NOW)), "plugin_run")));
    for (int i = 1; i <= 10; i++)
        CHECK(run() == 3 * i);
    return 0;
}
#endif
