// build: -no-pie -fno-pie
// expect: size=17601 allocs=50 live=0 function=innermost callers=variable_frame,realigned_frame
// expect: size=27603 allocs=50 live=0 function=realigned_frame callers=large_frame,main
// Allocates beneath frames of variable size, with a realigned stack, and of a mebibyte, in an executable that
// is not position-independent.
#include <alloca.h>

#include "common.h"

SITE void innermost(void)
{
    free(keep(malloc(17601)));
}

SITE void variable_frame(size_t size)
{
    void *space = keep(alloca(size));
    innermost();
    keep(space);
}

SITE void realigned_frame(size_t size)
{
    _Alignas(256) char aligned[256];
    void *space = keep(alloca(size));
    free(keep(malloc(27603)));
    variable_frame(size);
    keep(aligned);
    keep(space);
}

SITE void large_frame(size_t size)
{
    char large[1 << 20];
    realigned_frame(size);
    keep(large);
}

int main(void)
{
    for (size_t i = 1; i <= 50; i++)
        large_frame(i * 1000);
    return 0;
}
