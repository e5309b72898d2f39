/* jemalloc's own functions. Each is withdrawn unless the program's allocator has it. */
#include "preload/hooks/jemalloc.h"

#include <malloc.h>

#include "preload/hooks/hook.h"
#include "preload/hooks/resolve.h"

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

MP_EXPORT void *mallocx(size_t size, int flags)
{
    if (mp_sampling_skips(size))
        return real.mallocx(size, flags);
    return MP_RECORD_CALL(size, flags & MP_JEMALLOC_ZEROED ? size : 0,
                          mp_jemalloc_entry(MP_ENTRY_MALLOCX, flags), true, real.mallocx(size, flags));
}

MP_EXPORT void *rallocx(void *old, size_t size, int flags)
{
    struct mp_resize resize = mp_hook_before_resize(old);
    return mp_hook_after_resize(resize, real.rallocx(old, size, flags), size,
                                mp_jemalloc_entry(MP_ENTRY_RALLOCX, flags));
}

MP_EXPORT size_t xallocx(void *block, size_t size, size_t extra, int flags)
{
    size_t usable_before = malloc_usable_size(block);
    struct mp_resize resize = mp_hook_before_resize(block);
    size_t usable = real.xallocx(block, size, extra, flags);
    bool resized = mp_jemalloc_has_resized(&size, extra, usable_before, usable);
    mp_hook_after_resize(resize, resized ? block : NULL, size, mp_jemalloc_entry(MP_ENTRY_XALLOCX, flags));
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
