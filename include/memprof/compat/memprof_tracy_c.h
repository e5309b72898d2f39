/* Private: the types and the inline functions of Tracy's C interface, in the forms of 0.10 to 0.14. */
#ifndef MEMPROF_TRACY_C_FUNCTIONS_H
#define MEMPROF_TRACY_C_FUNCTIONS_H

#include <stdlib.h>

#include "memprof_tracy_locks.h"

#ifdef __cplusplus
extern "C" {
#endif

struct ___tracy_source_location_data {
    const char *name, *function, *file;
    uint32_t line, color;
};

/* Programs store this, and test its fields. */
typedef struct ___tracy_c_zone_context {
    uint32_t id;
    int32_t active;
} TracyCZoneCtx;

struct ___tracy_gpu_new_context_data {
    int64_t gpuTime;
    float period;
    uint8_t context, flags, type;
};

struct ___tracy_gpu_context_name_data {
    uint8_t context;
    const char *name;
    uint16_t len;
};

struct ___tracy_gpu_calibration_data {
    int64_t gpuTime, cpuDelta;
    uint8_t context;
};

struct ___tracy_gpu_time_sync_data {
    int64_t gpuTime;
    uint8_t context;
};

struct ___tracy_gpu_zone_begin_data {
    uint64_t srcloc;
    uint16_t queryId;
    uint8_t context;
};

struct ___tracy_gpu_zone_begin_callstack_data {
    uint64_t srcloc;
    int32_t depth;
    uint16_t queryId;
    uint8_t context;
};

struct ___tracy_gpu_zone_end_data {
    uint16_t queryId;
    uint8_t context;
};

struct ___tracy_gpu_time_data {
    int64_t gpuTime;
    uint16_t queryId;
    uint8_t context;
};

typedef struct __tracy_lockable_context_data {
    struct memprof_tracy_lock_ state;
} * TracyCLockCtx;

typedef struct __tracy_shared_lockable_context_data {
    struct memprof_tracy_lock_ state;
} * TracyCSharedLockCtx;

MEMPROF_INLINE_ TracyCZoneCtx memprof_tracy_context_(memprof_zone zone)
{
    const TracyCZoneCtx context = {zone, zone != 0};
    return context;
}

/* A program may make a context of its own that is not active, with any id. */
MEMPROF_INLINE_ memprof_zone memprof_tracy_zone_(TracyCZoneCtx context)
{
    return context.active ? context.id : 0;
}

/* The locks that there was no memory for share this one. It alone has no name. */
__attribute__((weak, visibility("hidden"))) extern struct memprof_tracy_lock_ memprof_tracy_spare_lock_;
struct memprof_tracy_lock_ memprof_tracy_spare_lock_; /* NOLINT(misc-definitions-in-headers) */

/* Frees a lock, or given NULL makes one. */
static inline void *memprof_tracy_exchange_lock_(void *lock)
{
    if (!lock)
        return calloc(1, sizeof(struct memprof_tracy_lock_));
    free(lock);
    return MEMPROF_NULL_;
}

/* A lock's memory is not the program's. */
MEMPROF_INLINE_ void *memprof_tracy_exchange_unrecorded_(void *lock)
{
    const struct memprof_tracy_api *const shim = memprof_tracy_shim_();
    return shim ? shim->unrecorded(memprof_tracy_exchange_lock_, lock) : memprof_tracy_exchange_lock_(lock);
}

static inline void *memprof_tracy_announce_lock_(const struct ___tracy_source_location_data *at)
{
    struct memprof_tracy_lock_ *lock =
        MEMPROF_CAST_(struct memprof_tracy_lock_ *, memprof_tracy_exchange_unrecorded_(MEMPROF_NULL_));
    if (!lock)
        return &memprof_tracy_spare_lock_;
    MEMPROF_TRACY_DESCRIBE_LOCK_(lock, at);
    lock->name = memprof_tracy_name_or_(lock->name, "a lock");
    return lock;
}

static inline void memprof_tracy_terminate_lock_(void *lock)
{
    if (lock && MEMPROF_CAST_(struct memprof_tracy_lock_ *, lock)->name)
        memprof_tracy_exchange_unrecorded_(lock);
}

/* The label keeps a copy whose address is taken apart from the symbol that TracyClient.cpp defines. */
#define MEMPROF_TRACY_FUNCTION_(type, name, parameters) \
    MEMPROF_INLINE_ type ___tracy_##name parameters __asm__("memprof_tracy_inline_" #name); \
    static inline type ___tracy_##name parameters

#include "memprof_tracy_functions.h"

#ifdef __cplusplus
}
#endif

/*
 * A call that is one argument short is of another version: 0.10 has no colour, and 0.14 no `secure`. These
 * put a 0 in its place, which is last or just before the pool.
 */
#define MEMPROF_TRACY_NINTH_(a, b, c, d, e, f, g, h, i, ...) i
#define MEMPROF_TRACY_COUNT_(...) MEMPROF_TRACY_NINTH_(__VA_ARGS__, 8, 7, 6, 5, 4, 3, 2, 1, 0)
#define MEMPROF_TRACY_FILL_(form, ...) \
    TracyConcat(MEMPROF_TRACY_##form##_, MEMPROF_TRACY_COUNT_(__VA_ARGS__))(__VA_ARGS__)
#define MEMPROF_TRACY_LAST_OF_2_1(...) __VA_ARGS__, 0
#define MEMPROF_TRACY_LAST_OF_2_2(...) __VA_ARGS__
#define MEMPROF_TRACY_LAST_OF_3_2(...) __VA_ARGS__, 0
#define MEMPROF_TRACY_LAST_OF_3_3(...) __VA_ARGS__
#define MEMPROF_TRACY_LAST_OF_4_3(...) __VA_ARGS__, 0
#define MEMPROF_TRACY_LAST_OF_4_4(...) __VA_ARGS__
#define MEMPROF_TRACY_LAST_OF_6_5(...) __VA_ARGS__, 0
#define MEMPROF_TRACY_LAST_OF_6_6(...) __VA_ARGS__
#define MEMPROF_TRACY_LAST_OF_8_7(...) __VA_ARGS__, 0
#define MEMPROF_TRACY_LAST_OF_8_8(...) __VA_ARGS__
#define MEMPROF_TRACY_POOLED_OF_3_2(block, pool) block, 0, pool
#define MEMPROF_TRACY_POOLED_OF_3_3(...) __VA_ARGS__
#define MEMPROF_TRACY_POOLED_OF_4_3(block, number, pool) block, number, 0, pool
#define MEMPROF_TRACY_POOLED_OF_4_4(...) __VA_ARGS__
#define MEMPROF_TRACY_POOLED_OF_5_4(block, size, depth, pool) block, size, depth, 0, pool
#define MEMPROF_TRACY_POOLED_OF_5_5(...) __VA_ARGS__

#define ___tracy_alloc_srcloc(...) ___tracy_alloc_srcloc(MEMPROF_TRACY_FILL_(LAST_OF_6, __VA_ARGS__))
#define ___tracy_alloc_srcloc_name(...) \
    ___tracy_alloc_srcloc_name(MEMPROF_TRACY_FILL_(LAST_OF_8, __VA_ARGS__))
#define ___tracy_emit_memory_alloc(...) \
    ___tracy_emit_memory_alloc(MEMPROF_TRACY_FILL_(LAST_OF_3, __VA_ARGS__))
#define ___tracy_emit_memory_alloc_callstack(...) \
    ___tracy_emit_memory_alloc_callstack(MEMPROF_TRACY_FILL_(LAST_OF_4, __VA_ARGS__))
#define ___tracy_emit_memory_free(...) ___tracy_emit_memory_free(MEMPROF_TRACY_FILL_(LAST_OF_2, __VA_ARGS__))
#define ___tracy_emit_memory_free_callstack(...) \
    ___tracy_emit_memory_free_callstack(MEMPROF_TRACY_FILL_(LAST_OF_3, __VA_ARGS__))
#define ___tracy_emit_memory_discard(...) \
    ___tracy_emit_memory_discard(MEMPROF_TRACY_FILL_(LAST_OF_2, __VA_ARGS__))
#define ___tracy_emit_memory_discard_callstack(...) \
    ___tracy_emit_memory_discard_callstack(MEMPROF_TRACY_FILL_(LAST_OF_3, __VA_ARGS__))
#define ___tracy_emit_memory_alloc_named(...) \
    ___tracy_emit_memory_alloc_named(MEMPROF_TRACY_FILL_(POOLED_OF_4, __VA_ARGS__))
#define ___tracy_emit_memory_alloc_callstack_named(...) \
    ___tracy_emit_memory_alloc_callstack_named(MEMPROF_TRACY_FILL_(POOLED_OF_5, __VA_ARGS__))
#define ___tracy_emit_memory_free_named(...) \
    ___tracy_emit_memory_free_named(MEMPROF_TRACY_FILL_(POOLED_OF_3, __VA_ARGS__))
#define ___tracy_emit_memory_free_callstack_named(...) \
    ___tracy_emit_memory_free_callstack_named(MEMPROF_TRACY_FILL_(POOLED_OF_4, __VA_ARGS__))

#endif
