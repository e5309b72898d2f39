// expect: size=10607 allocs=4 live=4 function=leak_here
// expect: size=20603 allocs=100 live=0 function=churn_here
// expect: size=34031 allocs=3 live=1 function=constructor_block
// expect: size=34033 allocs=1 live=0 function=static_block
// Allocates from a constructor and a static object before main. It frees from an atexit
// handler, a static destructor and a destructor function, which also leaks.
#include "common.h"

LEAK_AND_CHURN(10607, 20603)

static void *from_constructor, *for_destructor;

SITE void *constructor_block()
{
    return keep(malloc(34031));
}
SITE void *static_block()
{
    return keep(malloc(34033));
}

__attribute__((constructor(101))) static void early()
{
    from_constructor = constructor_block();
    for_destructor = constructor_block();
    constructor_block();
}

static struct Holder {
    void *block = static_block();
    ~Holder()
    {
        free(block);
    }
} holder;

__attribute__((destructor(101))) static void late()
{
    free(for_destructor);
    churn_here(50);
    leak_here(4);
}

int main()
{
    CHECK(for_destructor && from_constructor && holder.block);
    CHECK(atexit([] {
              free(from_constructor);
              churn_here(50);
          }) == 0);
    return 0;
}
