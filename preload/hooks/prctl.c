/* Notices a program that is about to restrict its own system calls. */
#include <linux/seccomp.h>
#include <stdarg.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "preload/hooks/resolve.h"
#include "preload/session/environment.h"
#include "preload/session/process.h"
#include "preload/session/real.h"
#include "wire/filter.h"
#include "wire/sandbox.h"

static int (*real_prctl)(int, ...);

void mp_hooks_prctl_resolve(void)
{
    real_prctl = mp_real_next("prctl");
}

static bool kills_for(const struct sock_fprog *filter, long number)
{
    return mp_filter_apply(filter->filter, filter->len, number, (const uint64_t[6]){0}) == MP_FILTER_MAY_KILL;
}

void mp_hooks_before_filter(const struct sock_fprog *filter)
{
    /* Libraries pass NULL to find out what the kernel can do. */
    if (!filter || !filter->filter)
        return;
    mp_hooks_signals_end();
    mp_process_is_sandboxed = true;
    mp_process_may_not_remap |= kills_for(filter, SYS_mremap) || kills_for(filter, SYS_madvise);
    mp_process_may_not_signal |= kills_for(filter, SYS_tgkill);
    if (mp_sandbox_bars_joining(filter))
        mp_environment_bar_session();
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
    if (option == PR_SET_SECCOMP && words[0] == SECCOMP_MODE_FILTER)
        mp_hooks_before_filter((const void *)words[1]);
    if (!real_prctl)
        return (int)syscall(SYS_prctl, option, words[0], words[1], words[2], words[3]);
    return real_prctl(option, words[0], words[1], words[2], words[3]);
}
