/*
 * Notices libraries whose calls of malloc will bypass the shim. The loader finds $ORIGIN and the search path
 * from its caller's address, so these hooks must end in a jump; the shim is always optimised, and a test
 * checks it.
 */
#include <dlfcn.h>

#include "preload/hooks/resolve.h"
#include "preload/recording/note.h"
#include "preload/session/real.h"
#include "preload/session/startup.h"
#include "wire/text.h"

static void *(*real_dlopen)(const char *, int);
static void *(*real_dlmopen)(Lmid_t, const char *, int);

void mp_hooks_loader_resolve(void)
{
    real_dlopen = mp_real_next("dlopen");
    real_dlmopen = mp_real_next("dlmopen");
}

/* Its buffer must not be in the hook's frame. */
static __attribute__((noinline)) void note_unseen(const char *path, const char *how)
{
    char detail[MP_MAX_NAME_BYTES];
    mp_note_problem(MP_PROBLEM_UNSEEN_LIBRARY,
                    MP_JOIN(detail, "a library opened with ", how, " calls malloc unseen: ", path));
}

MP_EXPORT void *dlopen(const char *path, int flags)
{
    mp_startup();
    if (path && (flags & RTLD_DEEPBIND))
        note_unseen(path, "RTLD_DEEPBIND");
    return real_dlopen(path, flags);
}

MP_EXPORT void *dlmopen(Lmid_t namespace, const char *path, int flags)
{
    mp_startup();
    if (path && (namespace != LM_ID_BASE || (flags & RTLD_DEEPBIND)))
        note_unseen(path, "dlmopen");
    return real_dlmopen(namespace, path, flags);
}
