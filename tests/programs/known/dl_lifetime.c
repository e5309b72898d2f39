// plugins: A
// expect: size=17507 allocs=10 live=10 function=leak_here
// expect: size=27503 allocs=100 live=0 function=churn_here
// A library allocates in its constructor and destructor, inside dlopen and dlclose. Between loads, a pending
// dlerror must survive allocation from a new place, and iconv has the C library load modules itself.
#include <dlfcn.h>
#include <iconv.h>

#include "common.h"

#ifdef PLUGIN_A
LEAK_AND_CHURN(17507, 27503)

__attribute__((constructor, destructor)) static void allocate(void)
{
    churn_here(10);
    leak_here(1);
}
#else
int main(int argc, char **argv)
{
    CHECK(argc > 1 && dlerror() == NULL);
    for (int i = 0; i < 5; i++) {
        CHECK(dlclose(keep(dlopen(argv[1], RTLD_NOW))) == 0);
        CHECK(dlopen("/nonexistent/library.so", RTLD_NOW) == NULL);
        free(keep(aligned_alloc(64, 64)));
        CHECK(dlerror() != NULL);
        iconv_t converter = iconv_open("UTF-16", "UTF-8");
        CHECK(converter != (iconv_t)-1 && iconv_close(converter) == 0);
    }
    return 0;
}
#endif
