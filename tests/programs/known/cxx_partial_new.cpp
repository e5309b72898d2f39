// build: -std=c++17 -Wno-sized-deallocation
// expect: size=17217 allocs=30 live=3 function=counted_block
// Replaces only plain operator new and delete, with a header before each block. The standard has the array,
// nothrow and sized forms call those two.
#include <new>

#include "common.h"

static constexpr size_t HEADER = 16;
static volatile int made, released;

SITE char *counted_block(size_t size)
{
    made = made + 1;
    return static_cast<char *>(keep(malloc(size + HEADER)));
}

OPAQUE void *operator new(size_t size)
{
    return counted_block(size) + HEADER;
}

OPAQUE void operator delete(void *block) noexcept
{
    released = released + 1;
    free(static_cast<char *>(block) - HEADER);
}

int main()
{
    for (int i = 0; i < 10; i++) {
        void *array = keep(operator new[](17201));
        void *quiet = keep(operator new(17201, std::nothrow));
        void *both = keep(operator new[](17201, std::nothrow));
        if (i == 0)
            continue;
        operator delete[](array);
        operator delete(quiet, std::nothrow);
        operator delete[](both, std::nothrow);
    }
    CHECK(made == 30 && released == 27);
    return 0;
}
