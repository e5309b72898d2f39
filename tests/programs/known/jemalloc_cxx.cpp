// build: -std=c++17 -fsized-deallocation -pthread -Wl,--no-as-needed -ljemalloc
// expect: size=18301 allocs=600 live=6 function=new_plain
// expect: size=28416 allocs=600 live=6 function=new_aligned
// expect: size=38303 allocs=600 live=6 function=new_nothrow
// Uses jemalloc's operator new and delete, some forms of which call malloc and free while others do not, on
// threads and in a forked child.
#include <new>

#include "common.h"

static const std::align_val_t wide{256};
static volatile size_t too_big = SIZE_MAX / 4;

SITE void *new_plain()
{
    return keep(operator new(18301));
}

SITE void *new_aligned()
{
    return keep(operator new[](28416, wide));
}

SITE void *new_nothrow()
{
    return keep(operator new[](38303, std::nothrow));
}

static void *work(void *)
{
    for (int i = 0; i < 100; i++) {
        void *plain = new_plain(), *aligned = new_aligned(), *quiet = new_nothrow();
        if (i % 2) {
            operator delete(plain, 18301);
            operator delete[](aligned, 28416, wide);
            operator delete[](quiet, 38303);
        } else if (i > 0) {
            operator delete(plain);
            operator delete[](aligned, wide);
            operator delete[](quiet, std::nothrow);
        }
    }
    try {
        keep(operator new(too_big));
    } catch (const std::bad_alloc &) {
        return nullptr;
    }
    abort();
}

int main()
{
    run_threads(4, work);
    pid_t pid = fork();
    work(nullptr);
    if (pid != 0)
        reap(pid);
    return 0;
}
