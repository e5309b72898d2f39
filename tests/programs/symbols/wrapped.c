/* Each site allocates a size of its own, by which the tests find it. */
#include "common.h"

SITE void *xmalloc(size_t size)
{
    return keep(malloc(size));
}

SITE void *arena_take(size_t size)
{
    return keep(xmalloc(size));
}

SITE void *forward_malloc(size_t size)
{
    return keep(malloc(size));
}

/* gcc makes a clone of this for the constant argument. */
__attribute__((noinline)) static void cloned(int count, size_t size)
{
    while (count-- > 0)
        keep(malloc(size)); /* cloned */
}

SITE void user(int count)
{
    static char text[2004];
    char *copy = NULL;
    memset(text, 'x', sizeof text - 1);
    xmalloc(2001);
    arena_take(2002);
    forward_malloc(2003);
    keep(strdup(keep(text)));
    CHECK(asprintf(&copy, "%s.", text) > 0);
    cloned(count, 2006);
    CHECK(fopen("/dev/null", "r"));
}

SITE void caller(int count)
{
    user(count);
    keep(&count); /* so that the call is no jump */
}

int main(int argc, char **argv)
{
    (void)argv;
    caller(argc);
    return 0;
}
