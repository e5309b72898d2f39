// build: -std=c++17
// expect: size=10407 allocs=5 live=5 function=leak_here
// expect: size=20403 allocs=65 live=0 function=churn_here
// Makes operator new fail, with a new_handler that itself allocates and then gives up, and
// catches std::bad_alloc. Allocation carries on normally after each exception.
#include <new>

#include "common.h"

LEAK_AND_CHURN(10407, 20403)

static volatile size_t too_big = SIZE_MAX / 4;
static int handler_calls;

static void on_failure()
{
    churn_here(1);
    if (++handler_calls % 3 == 0)
        std::set_new_handler(nullptr);
}

int main()
{
    int caught = 0;
    for (int i = 0; i < 5; i++) {
        std::set_new_handler(on_failure);
        try {
            keep(operator new(too_big));
        } catch (const std::bad_alloc &) {
            caught++;
        }
        try {
            keep(operator new (too_big, std::align_val_t{64}));
        } catch (const std::bad_alloc &) {
            caught++;
        }
        CHECK(operator new[](too_big, std::nothrow) == nullptr);
        leak_here(1);
        churn_here(10);
    }
    CHECK(caught == 10 && handler_calls == 15);
    return 0;
}
