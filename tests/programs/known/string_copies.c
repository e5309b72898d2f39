// expect: size=15211 allocs=100 live=10 function=copy_whole
// expect: size=9011 allocs=100 live=0 function=copy_part
// Some allocators have a strdup and a strndup of their own.
#include "common.h"

static char text[15211];

SITE char *copy_whole(void)
{
    return keep(strdup(text));
}

SITE char *copy_part(void)
{
    static char *(*volatile copy)(const char *, size_t) = strndup;
    return keep(copy(text, 9010));
}

int main(void)
{
    memset(text, 'a', sizeof text - 1);
    for (int i = 0; i < 100; i++) {
        char *whole = copy_whole();
        if (i % 10)
            free(whole);
        free(copy_part());
    }
    return 0;
}
