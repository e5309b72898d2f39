#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "engine.h"

uint64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
}

void compute(unsigned microseconds)
{
    const uint64_t until_ns = now_ns() + microseconds * UINT64_C(1000);
    volatile double sum = 0;
    while (now_ns() < until_ns)
        for (int i = 1; i < 500; i++)
            sum = sum + 1.0 / i;
}

void *filled(void *block, size_t size)
{
    if (!block) {
        perror("example-engine");
        exit(1);
    }
    return memset(block, 0x5a, size);
}
