/* What jemalloc's flags and results mean, wherever its functions are. */
#ifndef MP_PRELOAD_HOOKS_JEMALLOC_H
#define MP_PRELOAD_HOOKS_JEMALLOC_H

#include "wire/arch.h"
#include "wire/entry_points.h"

enum { MP_JEMALLOC_LOG_ALIGNMENT_MASK = 0x3f, MP_JEMALLOC_ZEROED = 0x40, MP_JEMALLOC_ARENA_SHIFT = 20 };

/* Each of these entry points is followed by its aligned twin. */
MP_INLINE uint32_t mp_jemalloc_entry(uint32_t entry, int flags)
{
    uint32_t arena_plus_one = (uint32_t)flags >> MP_JEMALLOC_ARENA_SHIFT;
    if (arena_plus_one)
        return MP_ENTRY_ARENA + arena_plus_one - 1;
    return entry + ((flags & MP_JEMALLOC_LOG_ALIGNMENT_MASK) != 0);
}

/* After xallocx has returned `usable`. `*size` becomes what was granted, and is never 0 after a failure. */
MP_INLINE bool mp_jemalloc_has_resized(size_t *size, size_t extra, size_t usable_before, size_t usable)
{
    /* A block that could not shrink is left as it was, and is still large enough. */
    bool resized = usable >= *size && (usable != usable_before || usable - *size <= extra + usable / 4);
    *size = !resized ? 1 : usable - *size < extra ? usable : *size + extra;
    return resized;
}

#endif
