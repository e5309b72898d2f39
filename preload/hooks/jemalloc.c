/* jemalloc's own functions. Each is withdrawn unless the program's allocator has it. */
#include <malloc.h>

#include "preload/hooks/hook.h"
#include "preload/hooks/resolve.h"

enum { LOG_ALIGNMENT_MASK = 0x3f, ZEROED = 0x40, ARENA_SHIFT = 20 };

static struct {
    void *(*mallocx)(size_t, int);
    void *(*rallocx)(void *, size_t, int);
    size_t (*xallocx)(void *, size_t, size_t, int);
    void (*dallocx)(void *, int);
    void (*sdallocx)(void *, size_t, int);
} real;

void mp_hooks_jemalloc_resolve(void)
{
    real.mallocx = mp_real_next("mallocx");
    real.rallocx = mp_real_next("rallocx");
    real.xallocx = mp_real_next("xallocx");
    real.dallocx = mp_real_next("dallocx");
    real.sdallocx = mp_real_next("sdallocx");
}

/* Each of these entry points is followed by its aligned twin. */
static uint32_t entry_of(enum mp_entry entry, int flags)
{
    uint32_t arena_plus_one = (uint32_t)flags >> ARENA_SHIFT;
    if (arena_plus_one)
        return MP_ENTRY_ARENA + arena_plus_one - 1;
    return entry + ((flags & LOG_ALIGNMENT_MASK) != 0);
}

MP_EXPORT void *mallocx(size_t size, int flags)
{
    if (mp_sampling_skips(size))
        return real.mallocx(size, flags);
    return MP_RECORD_CALL(size, flags & ZEROED ? size : 0, entry_of(MP_ENTRY_MALLOCX, flags), true,
                          real.mallocx(size, flags));
}

MP_EXPORT void *rallocx(void *old, size_t size, int flags)
{
    struct mp_resize resize = mp_hook_before_resize(old);
    return mp_hook_after_resize(resize, real.rallocx(old, size, flags), size,
                                entry_of(MP_ENTRY_RALLOCX, flags));
}

MP_EXPORT size_t xallocx(void *block, size_t size, size_t extra, int flags)
{
    size_t usable_before = malloc_usable_size(block);
    struct mp_resize resize = mp_hook_before_resize(block);
    size_t usable = real.xallocx(block, size, extra, flags);
    /* A block that could not shrink is left as it was, and is still large enough. */
    bool resized = usable >= size && (usable != usable_before || usable - size <= extra + usable / 4);
    size_t granted = usable - size < extra ? usable : size + extra;
    mp_hook_after_resize(resize, resized ? block : NULL, resized ? granted : 1,
                         entry_of(MP_ENTRY_XALLOCX, flags));
    return usable;
}

MP_EXPORT void sdallocx(void *block, size_t size, int flags)
{
    if (!block)
        return;
    struct mp_thread_state *thread = mp_hook_before_free(block, true);
    real.sdallocx(block, size, flags);
    mp_hook_after_free(thread);
}

MP_EXPORT void dallocx(void *block, int flags)
{
    if (!block)
        return;
    struct mp_thread_state *thread = mp_hook_before_free(block, true);
    real.dallocx(block, flags);
    mp_hook_after_free(thread);
}
