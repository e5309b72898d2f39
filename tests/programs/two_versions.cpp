// One program before and after a change. -DMOVED only moves code about; -DCHANGED allocates differently.
#include <vector>

#include "common.h"

#ifdef MOVED
SITE int added_function(int value)
{
    return value * value + 3;
}
#line 500 "renamed.cpp"
#endif

#ifdef CHANGED
enum { EXTRA = 3 };
#else
enum { EXTRA = 0 };
#endif

static void *small_helper(size_t size)
{
    return keep(malloc(size));
}

SITE void steady()
{
    free(small_helper(10));
    std::vector<int> numbers(100);
    keep(numbers.data());
}

SITE void with_lambdas()
{
#ifdef MOVED
    auto added = [](int value) { return value + 1; };
    CHECK(added(1) == 2);
#endif
    auto allocate = [](int size) { free(keep(malloc(size))); };
    allocate(30);
}

SITE void two_lines()
{
    free(keep(malloc(5000)));
    for (int i = 0; i < 1 + EXTRA; i++)
        keep(malloc(100)); // the line that changes
}

SITE void only_before()
{
    free(keep(malloc(70)));
}

SITE void only_after()
{
    free(keep(malloc(90)));
}

int main()
{
    steady();
    with_lambdas();
    two_lines();
    EXTRA ? only_after() : only_before();
    return 0;
}
