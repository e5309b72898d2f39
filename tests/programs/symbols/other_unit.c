/* A second unit for a package, with an inlined call whose code is in several parts. */
#include <stdlib.h>

static inline __attribute__((always_inline)) long checked(const long *values, long count)
{
    if (__builtin_expect(count < 0, 0))
        abort();
    return values[count] * 3;
}

long sum_checked(const long *values, long count)
{
    long sum = 0;
    for (long i = 0; i < count; i++)
        sum += checked(values, values[i]);
    return sum;
}
