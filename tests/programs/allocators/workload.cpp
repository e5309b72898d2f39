// The same calls on any allocator. PREFIX comes before the names of its C functions, and OPERATORS adds
// C++'s. With an argument it waits before and after, for an attach. As a library it exports run_workload.
#include <new>

#include "common.h"

#ifdef PREFIX
#define JOIN(a, b) a##b
#define WITH(prefix, name) JOIN(prefix, name)
#define THE(name) WITH(PREFIX, name)
extern "C" {
void *THE(malloc)(size_t), *THE(calloc)(size_t, size_t), *THE(realloc)(void *, size_t), THE(free)(void *);
int THE(posix_memalign)(void **, size_t, size_t);
}
#else
#define THE(name) name
#endif

void *held[10];

SITE void work_hold()
{
    for (void *&block : held)
        block = keep(THE(calloc)(3, 100));
}

SITE void *work_churn(void *)
{
    for (int i = 0; i < 1000; i++) {
        void *block = keep(THE(malloc)(100 + i % 50)), *aligned;
        THE(free)(keep(THE(realloc)(block, 1000 + i)));
        CHECK(THE(posix_memalign)(&aligned, 64, 200) == 0);
        THE(free)(keep(aligned));
    }
    return nullptr;
}

// A recycled block that was not cleared would keep the lost ones reachable.
SITE void work_lose()
{
    for (int i = 0; i < 200; i++) {
        void **scratch = (void **)keep(THE(malloc)(400));
        scratch[20] = keep(THE(malloc)(2000));
        THE(free)(keep(scratch));
        static void *volatile recycled[200];
        recycled[i] = keep(THE(malloc)(400));
    }
}

#ifdef OPERATORS
SITE void fail_to_allocate()
{
    try {
        keep(operator new(SIZE_MAX / 4));
    } catch (const std::bad_alloc &) {
    }
}

SITE void work_operators()
{
    struct alignas(128) Wide {
        char bytes[256];
    };
    for (int i = 0; i < 300; i++) {
        delete (long *)keep(new long);
        delete[](char *) keep(new char[5000 + i]);
        delete (int *)keep(new (std::nothrow) int);
        delete (Wide *)keep(new Wide);
    }
}
#endif

extern "C" void run_workload()
{
    work_hold();
    work_churn(nullptr);
#ifdef OPERATORS
    fail_to_allocate();
    work_operators();
#endif
    work_lose();
}

int main(int count, char **)
{
    if (count > 1)
        checkpoint("ready");
    run_threads(2, work_churn);
    run_workload();
    if (count > 1)
        checkpoint("done");
}
