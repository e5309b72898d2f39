/*
 * The end of a process: it waits until the collector has all its events, so the file is whole when it is
 * gone.
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "preload/hooks/resolve.h"
#include "preload/recording/allocator_stats.h"
#include "preload/recording/built_in_suppressions.h"
#include "preload/recording/ending.h"
#include "preload/session/real.h"
#include "preload/session/startup.h"

void __cxa_finalize(void *library);

typedef void quick_handler(void *argument, int code);

static int (*real_on_exit)(void (*)(int, void *), void *);
static int (*real_at_quick_exit)(quick_handler *, void *);

static _Noreturn void end_process(int code)
{
    for (;;)
        syscall(SYS_exit_group, code);
}

/*
 * Registered first, so it runs last. It does what is left of exit() itself, because a thread that stops for
 * the exit may hold a lock that flushing the streams needs.
 */
static void last_exit_handler(int code, void *unused)
{
    (void)unused;
    if (!mp_is_recorded_process())
        return;
    mp_built_in_suppressions_send();
    __cxa_finalize(NULL);
    fcloseall();
    mp_allocator_stats_at_exit();
    mp_ending_report_exit(code);
    end_process(code);
}

/* quick_exit ends in an _exit that passes no hook. */
static void last_quick_exit_handler(void *unused, int code)
{
    (void)unused;
    _exit(code);
}

void mp_exit_resolve(void)
{
    real_at_quick_exit = mp_real_next("__cxa_at_quick_exit");
    real_on_exit = mp_real_next("on_exit");
}

void mp_exit_install(void)
{
    real_on_exit(last_exit_handler, NULL);
    real_at_quick_exit(last_quick_exit_handler, NULL);
}

/* These two make sure that ours is registered before any of the program's. */
MP_EXPORT int on_exit(void (*handler)(int, void *), void *argument)
{
    mp_startup();
    return real_on_exit(handler, argument);
}

MP_EXPORT int __cxa_at_quick_exit(quick_handler *handler, void *library)
{
    mp_startup();
    return real_at_quick_exit(handler, library);
}

MP_EXPORT void _exit(int code)
{
    if (mp_is_recorded_process())
        mp_ending_report_exit(code);
    end_process(code);
}

MP_EXPORT void _Exit(int code) __attribute__((alias("_exit")));
