/*
 * Notices libraries that will not bind to the shim by themselves. The loader finds $ORIGIN and the search
 * path from its caller's address, so these hooks must end in a jump; the shim is always optimised, and a test
 * checks it.
 */
#include <dlfcn.h>

#include "preload/hooks/module_search.h"
#include "preload/hooks/rebinding.h"
#include "preload/hooks/resolve.h"
#include "preload/hooks/withdrawal.h"
#include "preload/recording/built_in_suppressions.h"
#include "preload/recording/unseen.h"
#include "preload/session/detours.h"
#include "preload/session/dynamic.h"
#include "preload/session/process.h"
#include "preload/session/real.h"
#include "preload/session/startup.h"

static void *(*real_dlopen)(const char *, int);
static void *(*real_dlmopen)(Lmid_t, const char *, int);

/* The thread's last load was with RTLD_DEEPBIND, and what it brought has not been looked at. */
static __thread bool has_unchecked_load;

void mp_hooks_loader_resolve(void)
{
    real_dlopen = mp_real_next("dlopen");
    real_dlmopen = mp_real_next("dlmopen");
    if (mp_attach_state)
        return;
    mp_withdrawal_of_hooks();
    mp_withdrawal_of_shortcuts();
}

static void before_load(Lmid_t namespace, const char *path, int flags)
{
    mp_startup();
    has_unchecked_load = false;
    if (!path || !mp_control || flags & RTLD_NOLOAD)
        return;
    if (namespace != LM_ID_BASE) {
        if (!mp_module_search_watch_loader())
            mp_unseen_library("opened with dlmopen could not be hooked", path);
    } else if (flags & RTLD_DEEPBIND && !mp_attach_state) {
        if (!(has_unchecked_load = mp_rebinding_redirect()))
            mp_unseen_library("opened with RTLD_DEEPBIND could not be hooked", path);
    }
}

MP_EXPORT void *dlopen(const char *path, int flags)
{
    before_load(LM_ID_BASE, path, flags);
    return real_dlopen(path, flags);
}

MP_EXPORT void *dlmopen(Lmid_t namespace, const char *path, int flags)
{
    before_load(namespace, path, flags);
    return real_dlmopen(namespace, path, flags);
}

/*
 * Every library's start-up code calls this function of gprof's if it exists. It is our one chance to see the
 * outcome of a dlopen: all is loaded, and the loader's lock is still held.
 */
MP_EXPORT void __gmon_start__(void)
{
    if (mp_attach_is_loader())
        return;
    /* The library's constructors come next, and they may look for functions before they allocate. */
    mp_withdrawal_of_hooks();
    mp_built_in_suppressions_find_in_library(__builtin_return_address(0));
    const struct link_map *library = mp_dynamic_object_at(__builtin_return_address(0)).dlfo_link_map;
    if (library)
        mp_module_search_before_constructors(library);
    if (!has_unchecked_load)
        return;
    has_unchecked_load = false;
    const char *path = mp_rebinding_find_other_allocator();
    if (path)
        mp_unseen_library("opened with RTLD_DEEPBIND can bind to a malloc that is not the program's", path);
}
