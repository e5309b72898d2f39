/* Memory for the profiler's use. It counts in the pool `memprof`. */
#ifndef MEMPROF_TRACY_ALLOC_HPP
#define MEMPROF_TRACY_ALLOC_HPP

#include <stdlib.h>

#include "../memprof_tracy.h"

namespace tracy
{
static inline void *tracy_realloc(void *block, size_t size)
{
    MEMPROF_TRACY_DECLARE_(MEMPROF_POOL("memprof");)
    return realloc(block, size);
}

static inline void *tracy_malloc(size_t size)
{
    return tracy_realloc(nullptr, size);
}

static inline void tracy_free(void *block)
{
    free(block);
}

static inline void *tracy_malloc_fast(size_t size)
{
    return tracy_malloc(size);
}

static inline void tracy_free_fast(void *block)
{
    tracy_free(block);
}

static inline void InitRpmalloc()
{
}
} // namespace tracy

#endif
