// expect: size=31013 allocs=50 live=0 function=from_null
// expect: size=310019 allocs=50 live=0 function=grow
// expect: size=3109 allocs=50 live=5 function=shrink
// expect: size=31051 allocs=10 live=1 function=resize_in_place
// expect: size=31033 allocs=30 live=0 function=before_zero
// expect: size=31039 allocs=10 live=4 function=before_failure
// Uses realloc from NULL, to grow, to shrink, to the same size, to size zero and with requests
// that fail. Each successful call ends the old block and starts a new one; a failed call
// changes nothing.
#include "common.h"

static void *volatile null_block;
static volatile size_t too_big = SIZE_MAX / 2 - 4096, nothing = 0;

SITE void *from_null(void)
{
    return keep(realloc(null_block, 31013));
}
SITE void *grow(void *p)
{
    return keep(realloc(p, 310019));
}
SITE void *shrink(void *p)
{
    return keep(realloc(p, 3109));
}
SITE void *before_zero(void)
{
    return keep(malloc(31033));
}
SITE void *before_failure(void)
{
    return keep(malloc(31039));
}
SITE void *resize_in_place(void *p)
{
    return keep(realloc(p, 31051));
}

int main(void)
{
    for (int i = 0; i < 50; i++) {
        char *p = from_null();
        strcpy(p, "contents");
        p = shrink(grow(p));
        CHECK(strcmp(p, "contents") == 0);
        if (i >= 5)
            free(p);
    }

    void *q = NULL;
    for (int i = 0; i < 10; i++)
        q = resize_in_place(q);

    for (int i = 0; i < 30; i++)
        CHECK(realloc(before_zero(), nothing) == NULL);

    for (int i = 0; i < 10; i++) {
        char *volatile p = before_failure();
        p[0] = 'k';
        errno = 0;
        CHECK(realloc(p, too_big) == NULL && errno == ENOMEM);
        errno = 0;
        CHECK(reallocarray(p, too_big, 8) == NULL && errno == ENOMEM);
        CHECK(p[0] == 'k');
        if (i >= 4)
            free(p);
    }
    free(null_block);
    return 0;
}
