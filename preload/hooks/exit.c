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
#include "preload/recording/exit_state.h"
#include "preload/session/process.h"
#include "preload/session/real.h"
#include "preload/session/startup.h"

void __cxa_finalize(void *library);

static int (*real_on_exit)(void (*)(int, void *), void *);

/* False in the child of a vfork, which shares its parent's memory. */
static bool is_recorded_process(void)
{
    return mp_process_is_recording() && mp_process->id && mp_process->pid == getpid();
}

static void report_exit(int code)
{
    mp_internal_begin();
    /* From here other threads stop at their next event, which would otherwise miss the capture. */
    if (atomic_exchange(&mp_process->exiting, true))
        for (;;)
            syscall(SYS_ppoll, NULL, 0, NULL, NULL, 0);
    mp_control->epoch++;

    struct mp_mailbox_request *request = mp_process_request(MP_REQUEST_EXIT, NULL);
    if (request) {
        request->body.exit.code = code & 0xff;
        mp_exit_state_fill(&request->body.exit.state);
        if (mp_mailbox_send(request) && request->text[0])
            mp_process_say(request->text, "");
        mp_mailbox_end(request);
    }
    /* Tells of a failure in the last write. */
    mp_process_is_recording();
}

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
    if (!is_recorded_process())
        return;
    mp_built_in_suppressions_send();
    __cxa_finalize(NULL);
    fcloseall();
    mp_allocator_stats_at_exit();
    report_exit(code);
    end_process(code);
}

void mp_exit_resolve(void)
{
    real_on_exit = mp_real_next("on_exit");
}

void mp_exit_install(void)
{
    real_on_exit(last_exit_handler, NULL);
}

/* Makes sure that ours is registered before any of the program's. */
MP_EXPORT int on_exit(void (*handler)(int, void *), void *argument)
{
    mp_startup();
    return real_on_exit(handler, argument);
}

MP_EXPORT void _exit(int code)
{
    if (is_recorded_process()) {
        mp_built_in_suppressions_send();
        report_exit(code);
    }
    end_process(code);
}

MP_EXPORT void _Exit(int code) __attribute__((alias("_exit")));
