// build: -fno-builtin
// expect: size=14207 allocs=7 live=7 function=leak_here
// expect: size=24203 allocs=100 live=0 function=churn_here
// Defines malloc, calloc, realloc and free in the executable over a static arena. No
// allocation reaches a function in any shared library.
#include <stdatomic.h>

#include "common.h"

LEAK_AND_CHURN(14207, 24203)

static _Alignas(16) char arena[32 << 20];
static atomic_size_t used;

SITE void *malloc(size_t size)
{
    size_t step = size < sizeof arena ? (size + 31) / 16 * 16 : 0;
    size_t at = atomic_fetch_add(&used, step);
    if (step == 0 || at + step > sizeof arena) {
        errno = ENOMEM;
        return NULL;
    }
    memcpy(arena + at, &size, sizeof size);
    return arena + at + 16;
}

SITE void free(void *p)
{
    CHECK(p == NULL || ((char *)p > arena && (char *)p < arena + sizeof arena));
}

/* Arena space is never reused, so it is still zero. */
SITE void *calloc(size_t count, size_t size)
{
    size_t total;
    return malloc(__builtin_mul_overflow(count, size, &total) ? sizeof arena : total);
}

SITE void *realloc(void *old, size_t size)
{
    void *p = malloc(size);
    if (p && old) {
        size_t old_size;
        memcpy(&old_size, (char *)old - 16, sizeof old_size);
        memcpy(p, old, old_size < size ? old_size : size);
    }
    return p;
}

int main(void)
{
    churn_here(100);
    leak_here(7);
    free(keep(strdup("made by the C library")));
    return 0;
}
