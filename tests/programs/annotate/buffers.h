#include "common.h"

static inline __attribute__((always_inline)) void *new_buffer(size_t size)
{
    return keep(malloc(size)); /* in header */
}
