/*
 * An errand interrupts a thread at any instruction, with all signals blocked and the other threads stopped.
 * So that thread calls no library, and touches neither errno nor a vector register.
 */
#include "preload/recording/errands.h"

#include <sched.h>
#include <stdalign.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "preload/recording/built_in_suppressions.h"
#include "preload/session/process.h"
#include "wire/arch_freeze.h"

#ifdef MP_ERRAND_CODE

extern MP_HIDDEN const char mp_errand_code[], mp_errand_done[], mp_after_rest[], mp_after_wait[];
__asm__(".pushsection .text\n" MP_ERRAND_CODE MP_REST_CODE ".popsection");

static struct {
    char stack[64 << 10]; /* a handler may run on it, if the collector has died */
    alignas(16) volatile struct mp_errand errand;
} area;

MP_GENERAL_REGISTERS_ONLY static void close_descriptors(void)
{
    if (area.errand.may_close_range && mp_bare_call(SYS_close_range, 0, ~0U, 0, 0) == 0)
        return;
    for (long fd = 0; fd < area.errand.descriptor_limit; fd++)
        mp_bare_call(SYS_close, fd, 0, 0, 0);
}

MP_GENERAL_REGISTERS_ONLY static void signal_collector(void)
{
    mp_bare_call(SYS_kill, mp_bare_call(SYS_getpid, 0, 0, 0, 0), MP_COPY_READY_SIGNAL, 0, 0);
}

/* The program's function may crash or hang in here, which harms only the copy. */
static __attribute__((noinline)) void show_suppressions(void)
{
    mp_is_internal = true;
    const char *text = mp_built_in_suppressions_text();
    mp_freeze_guide.suppressions = (uintptr_t)text;
    mp_freeze_guide.suppression_bytes = text ? strlen(text) : 0;
    signal_collector();
}

/* The collector holds it at its signal. It goes on when the scan is over, or the collector is gone. */
MP_GENERAL_REGISTERS_ONLY __attribute__((noinline)) static _Noreturn void be_copy(void)
{
    static const uint64_t default_action[4], others = ~(UINT64_C(1) << (MP_COPY_READY_SIGNAL - 1));
    close_descriptors();
    mp_process_leave();
    mp_bare_call(SYS_setsid, 0, 0, 0, 0);
    if (area.errand.may_prctl)
        mp_bare_call(SYS_prctl, PR_SET_NAME, (long)"memprof-copy", 0, 0);
    mp_bare_call(SYS_rt_sigaction, MP_COPY_READY_SIGNAL, (long)default_action, 0, sizeof others);
    mp_bare_call(SYS_rt_sigprocmask, SIG_SETMASK, (long)&others, 0, sizeof others);
    signal_collector();
    if (mp_freeze_guide.wants_suppressions)
        show_suppressions();
    for (;;)
        mp_bare_call(SYS_exit_group, 0, 0, 0, 0);
}

/* Without an exit signal, it sends no SIGCHLD and an ordinary wait does not see it. */
MP_GENERAL_REGISTERS_ONLY static int32_t make_copy(void)
{
    long child = mp_bare_call(SYS_clone, 0, 0, 0, 0);
    if (child == 0)
        be_copy();
    return (int32_t)child;
}

MP_GENERAL_REGISTERS_ONLY __attribute__((noinline)) static _Noreturn void be_go_between(void)
{
    int32_t copy = make_copy();
    area.errand.child = copy < 0 ? copy : 0;
    for (;;)
        mp_bare_call(SYS_exit_group, 0, 0, 0, 0);
}

MP_GENERAL_REGISTERS_ONLY static void make_orphan(void)
{
    /* As in vfork, the go-between borrows this stack. */
    long go_between = mp_bare_call(SYS_clone, CLONE_VM | CLONE_VFORK | CLONE_FILES, 0, 0, 0);
    if (go_between == 0)
        be_go_between();
    if (go_between < 0)
        area.errand.child = (int32_t)go_between;
    else
        mp_bare_call(SYS_wait4, go_between, 0, __WALL, 0);
}

MP_GENERAL_REGISTERS_ONLY static bool adopts_orphans(void)
{
    int is_subreaper = 1;
    if (area.errand.may_prctl)
        mp_bare_call(SYS_prctl, PR_GET_CHILD_SUBREAPER, (long)&is_subreaper, 0, 0);
    return is_subreaper || mp_bare_call(SYS_getpid, 0, 0, 0, 0) == 1;
}

MP_GENERAL_REGISTERS_ONLY __attribute__((used)) static void mp_run_errand(void)
{
    if (area.errand.kind == MP_ERRAND_REAP)
        mp_bare_call(SYS_wait4, area.errand.child, 0, __WCLONE | WNOHANG, 0);
    else if (area.errand.kind == MP_ERRAND_ORPHAN && !adopts_orphans())
        make_orphan();
    else
        area.errand.child = make_copy();
    area.errand.kind = MP_ERRAND_NONE;
}

#endif

void mp_errands_describe(struct mp_freeze_guide *guide)
{
#ifdef MP_ERRAND_CODE
    guide->errand = (uintptr_t)&area.errand;
    guide->errand_code = (uintptr_t)mp_errand_code;
    guide->errand_done = (uintptr_t)mp_errand_done;
    guide->after_rest = (uintptr_t)mp_after_rest;
    guide->after_wait = (uintptr_t)mp_after_wait;
#else
    guide->errand = 0;
#endif
}
