/* The C library's allocation functions. */
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <unistd.h>

#include "preload/hooks/hook.h"

/* Kept apart, so that a call which sampling passes over saves no register and is one jump. */
#define RECORDING static __attribute__((noinline))

__thread uint32_t mp_pool_scope;

RECORDING void *recorded_malloc(size_t size)
{
    return MP_RECORD_CALL(size, MP_ENTRY_MALLOC, false, mp_real.malloc(size));
}

RECORDING void *sampled_malloc(size_t size)
{
    return MP_RECORD_CALL(size, MP_ENTRY_MALLOC, true, mp_real.malloc(size));
}

MP_EXPORT void *malloc(size_t size)
{
    if (mp_sampling_is_off)
        return recorded_malloc(size);
    return mp_sampling_skips(size) ? mp_real.malloc(size) : sampled_malloc(size);
}

MP_INLINE void record_free(void *block, bool may_sample)
{
    if (!block)
        return;
    mp_step_cache_watch_loader();
    struct mp_thread_state *thread = mp_hook_before_release(block, MP_RECORD_FREE, may_sample);
    mp_real.free(block);
    mp_hook_after_release(thread);
}

void mp_hook_free_recorded(void *block)
{
    record_free(block, false);
}

void mp_hook_free_sampled(void *block)
{
    record_free(block, true);
}

MP_EXPORT void free(void *block)
{
    mp_hook_free(block);
}

RECORDING void *recorded_calloc(size_t count, size_t size)
{
    return MP_RECORD_CALL(count * size, MP_ENTRY_MALLOC, true, mp_real.calloc(count, size));
}

MP_EXPORT void *calloc(size_t count, size_t size)
{
    /* If the product wraps, the call fails and nothing is recorded. */
    return mp_sampling_skips(count * size) ? mp_real.calloc(count, size) : recorded_calloc(count, size);
}

RECORDING void *recorded_realloc(void *old, size_t size)
{
    if (!old)
        return MP_ALLOCATE(size, MP_ENTRY_MALLOC, mp_real.realloc(NULL, size));
    struct mp_thread_state *thread = mp_hook_before_release(old, MP_RECORD_RESIZE_BEGIN, true);
    return mp_hook_after_resize(thread, old, mp_real.realloc(old, size), size, MP_ENTRY_MALLOC);
}

MP_EXPORT void *realloc(void *old, size_t size)
{
    if (mp_sampling_ignores(old) && mp_sampling_skips(size))
        return mp_real.realloc(old, size);
    return recorded_realloc(old, size);
}

/* Through the exported realloc, as in glibc: the program may have its own. */
MP_EXPORT void *reallocarray(void *old, size_t count, size_t size)
{
    size_t total;
    if (__builtin_mul_overflow(count, size, &total)) {
        errno = ENOMEM;
        return NULL;
    }
    void *(*volatile resize)(void *, size_t) = realloc;
    return resize(old, total);
}

MP_EXPORT int posix_memalign(void **result, size_t alignment, size_t size)
{
    int error;
    MP_ALLOCATE(size, MP_ENTRY_MEMALIGN,
                (error = mp_real.posix_memalign(result, alignment, size)) ? NULL : *result);
    return error;
}

MP_EXPORT void *aligned_alloc(size_t alignment, size_t size)
{
    return MP_ALLOCATE(size, MP_ENTRY_MEMALIGN, mp_real.aligned_alloc(alignment, size));
}

MP_EXPORT void *memalign(size_t alignment, size_t size)
{
    return MP_ALLOCATE(size, MP_ENTRY_MEMALIGN, mp_real.memalign(alignment, size));
}

MP_EXPORT void *valloc(size_t size)
{
    return MP_ALLOCATE(size, MP_ENTRY_MEMALIGN, mp_real.memalign((size_t)getpagesize(), size));
}

/* jemalloc has no pvalloc, and its free crashes on a block from glibc's. */
MP_EXPORT void *pvalloc(size_t size)
{
    size_t page = (size_t)getpagesize();
    if (size > SIZE_MAX - page) {
        errno = ENOMEM;
        return NULL;
    }
    return MP_ALLOCATE(size, MP_ENTRY_MEMALIGN, mp_real.memalign(page, (size + page - 1) & -page));
}

/* C23's, which newer allocators export. */
MP_EXPORT void free_sized(void *block, size_t size)
{
    (void)size;
    void (*volatile release)(void *) = free;
    release(block);
}

MP_EXPORT void free_aligned_sized(void *block, size_t alignment, size_t size)
{
    (void)alignment;
    free_sized(block, size);
}
