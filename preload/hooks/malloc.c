/* The C library's allocation functions. */
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <unistd.h>

#include "preload/hooks/hook.h"
#include "preload/hooks/resolve.h"

/* Kept apart, so that a call which sampling passes over saves no register and is one jump. */
#define RECORDING static __attribute__((noinline))

bool mp_free_stacks;
enum mp_free_path mp_free_path;

static int (*real_mallopt)(int, int);
static void *(*real_valloc)(size_t); /* NULL if memalign serves */
static bool realloc_is_replaced;

void mp_hooks_malloc_resolve(void)
{
    real_mallopt = mp_real_next("mallopt");
    real_valloc = mp_is_allocator_function(mp_real.memalign) ? NULL : mp_real_next("valloc");
    realloc_is_replaced = mp_real_is_shadowed("realloc");
}

void mp_hooks_malloc_begin_recording(void)
{
    mp_free_stacks = mp_control->free_stacks;
    mp_free_path = mp_sampling_is_on ? MP_FREE_SAMPLED : mp_free_stacks ? MP_FREE_WITH_STACK : MP_FREE_PLAIN;
    mp_clearing_start();
}

RECORDING void *recorded_malloc(size_t size)
{
    return MP_RECORD_CALL(size, 0, MP_ENTRY_MALLOC, false, mp_real.malloc(size));
}

RECORDING void *sampled_malloc(size_t size)
{
    return MP_RECORD_CALL(size, 0, MP_ENTRY_MALLOC, true, mp_real.malloc(size));
}

MP_EXPORT void *malloc(size_t size)
{
    if (mp_sampling_is_off)
        return recorded_malloc(size);
    return mp_sampling_skips(size) ? mp_real.malloc(size) : sampled_malloc(size);
}

MP_INLINE void record_free(void *block, bool may_be_special)
{
    if (!block)
        return;
    mp_step_cache_watch_loader();
    struct mp_thread_state *thread = mp_hook_before_free(block, may_be_special);
    mp_real.free(block);
    mp_hook_after_free(thread);
}

void mp_hook_free_plain(void *block)
{
    record_free(block, false);
}

void mp_hook_free_special(void *block)
{
    record_free(block, true);
}

MP_EXPORT void free(void *block)
{
    mp_hook_free(block);
}

RECORDING void *recorded_calloc(size_t count, size_t size)
{
    return MP_RECORD_CALL(count * size, count * size, MP_ENTRY_CALLOC, true, mp_real.calloc(count, size));
}

MP_EXPORT void *calloc(size_t count, size_t size)
{
    /* If the product wraps, the call fails and nothing is recorded. */
    return mp_sampling_skips(count * size) ? mp_real.calloc(count, size) : recorded_calloc(count, size);
}

__attribute__((noinline)) void mp_hook_note_failed_resize(struct mp_thread_state *thread)
{
    mp_note_write(thread, MP_NOTE_RESIZE_FAILED, MP_VALUES(0), NULL, 0);
}

RECORDING void *recorded_realloc(void *old, size_t size, uint32_t entry)
{
    if (!old)
        return MP_ALLOCATE(size, entry, mp_real.realloc(NULL, size));
    struct mp_resize resize = mp_hook_before_resize(old);
    return mp_hook_after_resize(resize, mp_real.realloc(old, size), size, entry);
}

MP_INLINE void *hook_realloc(void *old, size_t size, uint32_t entry)
{
    if (mp_sampling_ignores(old) && mp_sampling_skips(size))
        return mp_real.realloc(old, size);
    return recorded_realloc(old, size, entry);
}

MP_EXPORT void *realloc(void *old, size_t size)
{
    return hook_realloc(old, size, MP_ENTRY_REALLOC);
}

MP_EXPORT void *reallocarray(void *old, size_t count, size_t size)
{
    size_t total;
    if (__builtin_mul_overflow(count, size, &total)) {
        errno = ENOMEM;
        return NULL;
    }
    mp_startup();
    if (!realloc_is_replaced)
        return hook_realloc(old, total, MP_ENTRY_REALLOCARRAY);
    /* As in glibc, it goes through the program's own. */
    void *(*volatile resize)(void *, size_t) = realloc;
    return resize(old, total);
}

MP_EXPORT int posix_memalign(void **result, size_t alignment, size_t size)
{
    int error;
    MP_ALLOCATE(size, MP_ENTRY_POSIX_MEMALIGN,
                (error = mp_real.posix_memalign(result, alignment, size)) ? NULL : *result);
    return error;
}

MP_EXPORT void *aligned_alloc(size_t alignment, size_t size)
{
    return MP_ALLOCATE(size, MP_ENTRY_ALIGNED_ALLOC, mp_real.aligned_alloc(alignment, size));
}

MP_EXPORT void *memalign(size_t alignment, size_t size)
{
    return MP_ALLOCATE(size, MP_ENTRY_MEMALIGN, mp_real.memalign(alignment, size));
}

MP_INLINE void *allocate_pages(size_t size)
{
    return real_valloc ? real_valloc(size) : mp_real.memalign((size_t)getpagesize(), size);
}

MP_EXPORT void *valloc(size_t size)
{
    return MP_ALLOCATE(size, MP_ENTRY_VALLOC, allocate_pages(size));
}

/* jemalloc has no pvalloc, and its free crashes on a block from glibc's. */
MP_EXPORT void *pvalloc(size_t size)
{
    size_t page = (size_t)getpagesize();
    if (size > SIZE_MAX - page) {
        errno = ENOMEM;
        return NULL;
    }
    return MP_ALLOCATE(size, MP_ENTRY_PVALLOC, allocate_pages((size + page - 1) & -page));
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

MP_EXPORT int mallopt(int option, int value)
{
    mp_startup();
    int result = real_mallopt(option, value);
    if (option == M_PERTURB)
        mp_clearing_check_fill();
    return result;
}
