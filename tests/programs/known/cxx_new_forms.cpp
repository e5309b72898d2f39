// build: -std=c++17
// expect: size=32003 allocs=20 live=2 function=new_plain
// expect: size=32009 allocs=20 live=2 function=new_array
// expect: size=32027 allocs=20 live=2 function=new_nothrow
// expect: size=32029 allocs=20 live=2 function=new_array_nothrow
// expect: size=32256 allocs=20 live=2 function=new_aligned
// expect: size=32512 allocs=20 live=2 function=new_array_aligned
// expect: size=33024 allocs=20 live=2 function=new_aligned_nothrow
// Uses the plain, array, nothrow and aligned forms of operator new, and releases all but two
// blocks of each through the matching sized and unsized forms of operator delete.
#include <new>

#include "common.h"

static const std::align_val_t wide{256};

SITE void *new_plain()
{
    return keep(operator new(32003));
}
SITE void *new_array()
{
    return keep(operator new[](32009));
}
SITE void *new_nothrow()
{
    return keep(operator new(32027, std::nothrow));
}
SITE void *new_array_nothrow()
{
    return keep(operator new[](32029, std::nothrow));
}
SITE void *new_aligned()
{
    return keep(operator new(32256, wide));
}
SITE void *new_array_aligned()
{
    return keep(operator new[](32512, wide));
}
SITE void *new_aligned_nothrow()
{
    return keep(operator new(33024, wide, std::nothrow));
}

int main()
{
    for (int i = 0; i < 20; i++) {
        void *a = new_plain(), *b = new_array(), *c = new_nothrow(), *d = new_array_nothrow();
        void *e = new_aligned(), *f = new_array_aligned(), *g = new_aligned_nothrow();
        CHECK(((uintptr_t)e | (uintptr_t)f | (uintptr_t)g) % 256 == 0);
        if (i < 2)
            continue;
        if (i % 2) {
            operator delete(a, 32003);
            operator delete[](b, 32009);
            operator delete(e, 32256, wide);
            operator delete[](f, 32512, wide);
        } else {
            operator delete(a);
            operator delete[](b);
            operator delete(e, wide);
            operator delete[](f, wide);
        }
        operator delete(c, std::nothrow);
        operator delete[](d, std::nothrow);
        operator delete(g, wide, std::nothrow);
    }
    return 0;
}
