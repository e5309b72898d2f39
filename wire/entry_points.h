/* The functions through which a program gets memory. A stack begins at their caller. */
#ifndef MP_WIRE_ENTRY_POINTS_H
#define MP_WIRE_ENTRY_POINTS_H

#include <stdbool.h>

/* Each one's name here, its symbol, and whether its blocks belong to the pool `aligned`. */
#define MP_ENTRY_POINTS(X) \
    X(MALLOC, "malloc", false) \
    X(CALLOC, "calloc", false) \
    X(REALLOC, "realloc", false) \
    X(REALLOCARRAY, "reallocarray", false) \
    X(POSIX_MEMALIGN, "posix_memalign", true) \
    X(ALIGNED_ALLOC, "aligned_alloc", true) \
    X(MEMALIGN, "memalign", true) \
    X(VALLOC, "valloc", true) \
    X(PVALLOC, "pvalloc", true) \
    X(NEW, "_Znwm", false) \
    X(NEW_ARRAY, "_Znam", false) \
    X(NEW_NOTHROW, "_ZnwmRKSt9nothrow_t", false) \
    X(NEW_ARRAY_NOTHROW, "_ZnamRKSt9nothrow_t", false) \
    X(NEW_ALIGNED, "_ZnwmSt11align_val_t", true) \
    X(NEW_ARRAY_ALIGNED, "_ZnamSt11align_val_t", true) \
    X(NEW_ALIGNED_NOTHROW, "_ZnwmSt11align_val_tRKSt9nothrow_t", true) \
    X(NEW_ARRAY_ALIGNED_NOTHROW, "_ZnamSt11align_val_tRKSt9nothrow_t", true) \
    X(MALLOCX, "mallocx", false) \
    X(MALLOCX_ALIGNED, "mallocx", true) \
    X(RALLOCX, "rallocx", false) \
    X(RALLOCX_ALIGNED, "rallocx", true) \
    X(XALLOCX, "xallocx", false) \
    X(XALLOCX_ALIGNED, "xallocx", true) \
    X(TRACK_ALLOC, "memprof_track_alloc", false) \
    X(TRACK_HOOK, "--track", false) \
    X(NONE, NULL, false)       /* the stack of a mapping, a free or a CPU sample */ \
    X(ARENA, "mallocx", false) /* with the explicit jemalloc arena n, it is MP_ENTRY_ARENA + n */

#define MP_ENTRY_AS_CONSTANT(name, symbol, aligned) MP_ENTRY_##name,
#define MP_ENTRY_AS_DESCRIPTION(name, symbol, aligned) {symbol, aligned},

enum mp_entry { MP_ENTRY_POINTS(MP_ENTRY_AS_CONSTANT) };

struct mp_entry_point {
    const char *symbol;
    bool is_aligned;
};

static inline struct mp_entry_point mp_entry_point(unsigned entry)
{
    static const struct mp_entry_point points[] = {MP_ENTRY_POINTS(MP_ENTRY_AS_DESCRIPTION)};
    return points[entry < MP_ENTRY_ARENA ? entry : MP_ENTRY_ARENA];
}

#endif
