/* Notices a program that is about to restrict its own system calls. */
#include <stdarg.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "preload/hooks/resolve.h"
#include "preload/session/process.h"
#include "preload/session/real.h"

static int (*real_prctl)(int, ...);

void mp_hooks_prctl_resolve(void)
{
    real_prctl = mp_real_next("prctl");
}

/* It never starts the shim: an allocator may call it under its locks, to name a mapping. */
MP_EXPORT int prctl(int option, ...)
{
    unsigned long words[4];
    va_list rest;
    va_start(rest, option);
    for (int i = 0; i < 4; i++)
        words[i] =
            va_arg(rest, unsigned long); /* NOLINT(clang-analyzer-valist.Uninitialized): started above */
    va_end(rest);
    if (option == PR_SET_NO_NEW_PRIVS || option == PR_SET_SECCOMP) {
        mp_hooks_signals_end();
        mp_process_is_sandboxed = true;
    }
    if (!real_prctl)
        return (int)syscall(SYS_prctl, option, words[0], words[1], words[2], words[3]);
    return real_prctl(option, words[0], words[1], words[2], words[3]);
}
