// build: -pthread
// plugins: A B
// expect: size=23103 allocs=40000 live=0 function=churn_here
// expect: size=39019 allocs=200 live=4 function=plugin_a_block
// expect: size=39023 allocs=200 live=4 function=plugin_b_block
// Two threads load and unload libraries that have thread-local data, while one thread
// allocates inside a dl_iterate_phdr callback and another simply allocates.
#include <dlfcn.h>
#include <link.h>

#include "common.h"

#if defined PLUGIN_A || defined PLUGIN_B
#ifdef PLUGIN_A
#define NAME plugin_a_block
enum { SIZE = 39019 };
#else
#define NAME plugin_b_block
enum { SIZE = 39023 };
#endif

static __thread char scratch[512];

SITE void *NAME(void)
{
    return keep(malloc(SIZE));
}

void plugin_run(int leak)
{
    keep(scratch);
    void *p = NAME();
    if (!leak)
        free(p);
}
#else

LEAK_AND_CHURN(1, 23103)

static char **paths;

static int visit(struct dl_phdr_info *info, size_t size, void *data)
{
    (void)info, (void)size, (void)data;
    churn_here(10);
    return 1;
}

static void *work(void *arg)
{
    long id = (long)arg;
    for (int i = 0; i < 200; i++) {
        if (id < 2) {
            void *library = dlopen(paths[id], RTLD_NOW);
            CHECK(library != NULL);
            void (*run)(int) = (void (*)(int))dlsym(library, "plugin_run");
            CHECK(run != NULL);
            run(i % 50 == 0);
            CHECK(dlclose(library) == 0);
            continue;
        }
        for (int k = 0; k < 10; k++) {
            if (id == 2)
                dl_iterate_phdr(visit, NULL);
            else
                churn_here(10);
        }
        usleep(20);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    CHECK(argc > 2);
    paths = argv + 1;
    run_threads(4, work);
    return 0;
}
#endif
