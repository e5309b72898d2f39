/*
 * A signal that would kill the process is handled first, so that the leak scan gets a copy of it. The program
 * is shown the default action that it left or set, and dies of the same signal.
 */
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "preload/hooks/resolve.h"
#include "preload/recording/ending.h"
#include "preload/session/detours.h"
#include "preload/session/process.h"
#include "preload/session/real.h"
#include "preload/session/startup.h"

/* The C library's, under a name that nobody hooks. */
int __sigaction(int number, const struct sigaction *action, struct sigaction *old);

/* For the shim's own changes. */
static int (*own_sigaction)(int, const struct sigaction *, struct sigaction *) = __sigaction;

#define BIT(number) (UINT32_C(1) << (number))
#define FATAL_SIGNALS \
    (BIT(SIGHUP) | BIT(SIGINT) | BIT(SIGQUIT) | BIT(SIGTERM) | BIT(SIGPIPE) | BIT(SIGALRM) | BIT(SIGUSR1) | \
     BIT(SIGUSR2) | BIT(SIGXCPU) | BIT(SIGABRT) | BIT(SIGSEGV) | BIT(SIGBUS) | BIT(SIGFPE) | BIT(SIGILL) | \
     BIT(SIGTRAP))

enum { SIGNAL_LIMIT = 32 };

typedef sighandler_t signal_function(int, sighandler_t);

static struct {
    int (*sigaction)(int, const struct sigaction *, struct sigaction *);
    signal_function *signal, *sysv_signal, *sigset;
    int (*siginterrupt)(int, int);
    int (*raise)(int);
    int (*kill)(pid_t, int);
} real;

/* What the kernel had before our handler. */
static struct sigaction shown[SIGNAL_LIMIT];

/* The process that handles signals, or 0. The child of a vfork shares `shown`, so it must leave that alone.
 */
static _Atomic pid_t handling_pid;

static bool is_fatal(int number)
{
    return number > 0 && number < SIGNAL_LIMIT && FATAL_SIGNALS & BIT(number);
}

static void die(int number, siginfo_t *details, void *untyped_context)
{
    ucontext_t *context = untyped_context;
    int saved_errno = errno;
    pid_t pid = getpid();
    if (pid == handling_pid)
        mp_ending_report_signal(number, context);
    /* It comes again as this handler returns, so that a core dump shows the first cause and place. */
    own_sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    if (syscall(SYS_rt_tgsigqueueinfo, pid, gettid(), number, details) != 0)
        tgkill(pid, gettid(), number);
    /* A raw clone may have made this process a pid 1, which lives on. */
    if (pid != 1)
        memcpy(&context->uc_sigmask, &(uint64_t){~(UINT64_C(1) << (number - 1))}, sizeof(uint64_t));
    errno = saved_errno;
}

static bool is_ours(sighandler_t handler)
{
    return (uintptr_t)handler == (uintptr_t)die;
}

/* Puts `action` in the place of `expected`, unless another thread has set something else meanwhile. */
static void replace(int number, sighandler_t expected, const struct sigaction *action)
{
    struct sigaction old;
    if (own_sigaction(number, action, &old) == 0 && old.sa_handler != expected)
        own_sigaction(number, &old, NULL);
}

/* Inlined, its variables would keep `raise` from ending in a tail call, and so leave a frame of ours. */
__attribute__((noinline)) static void handle_if_default(int number)
{
    struct sigaction now, ours = {.sa_sigaction = die, .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART};
    if (!is_fatal(number) || !handling_pid || getpid() != handling_pid ||
        own_sigaction(number, NULL, &now) != 0 || now.sa_handler != SIG_DFL)
        return;
    shown[number] = now;
    memset(&ours.sa_mask, 0xff, sizeof ours.sa_mask);
    replace(number, SIG_DFL, &ours);
}

static void restore_default(int number)
{
    struct sigaction now;
    if (is_fatal(number) && own_sigaction(number, NULL, &now) == 0 && is_ours(now.sa_handler))
        replace(number, now.sa_handler, &shown[number]);
}

void mp_hooks_signals_begin(void)
{
    /* The kernel sends pid 1 only the signals that it handles. A filter may kill for a call of the handler.
     */
    if (!mp_control || !mp_control->leak_scan || mp_process_is_sandboxed || getpid() == 1) {
        mp_hooks_signals_end();
        return;
    }
    bool is_inherited = atomic_exchange(&handling_pid, getpid());
    for (int number = 1; !is_inherited && number < SIGNAL_LIMIT; number++)
        handle_if_default(number);
}

void mp_hooks_signals_end(void)
{
    if (!handling_pid)
        return;
    pid_t pid = getpid();
    if (handling_pid == pid || mp_process->pid == pid)
        handling_pid = 0;
    for (int number = 1; number < SIGNAL_LIMIT; number++)
        restore_default(number);
}

void mp_hooks_signals_resolve(void)
{
    real.sigaction = mp_real_next("sigaction");
    /* From glibc 2.41 on, sigaction shares a lock with fork, which a thread that the collector has stopped
     * may hold. */
    void *lock_free = mp_attach_state ? mp_real_next("__libc_sigaction") : NULL;
    if (lock_free)
        own_sigaction = lock_free;
    real.signal = mp_real_next("signal");
    real.sysv_signal = mp_real_next("sysv_signal");
    real.sigset = mp_real_next("sigset");
    real.siginterrupt = mp_real_next("siginterrupt");
    real.raise = mp_real_next("raise");
    real.kill = mp_real_next("kill");
}

/* A sanitizer calls it before the shim could start. */
MP_EXPORT int sigaction(int number, const struct sigaction *restrict action, struct sigaction *restrict old)
{
    bool sets_default = action && action->sa_handler == SIG_DFL;
    if ((real.sigaction ? real.sigaction : __sigaction)(number, action, old) != 0)
        return -1;
    if (old && is_fatal(number) && is_ours(old->sa_handler))
        *old = shown[number];
    if (sets_default)
        handle_if_default(number);
    return 0;
}

static sighandler_t set_handler(signal_function *const *function, int number, sighandler_t handler)
{
    mp_startup();
    sighandler_t old = (*function)(number, handler);
    if (handler == SIG_DFL)
        handle_if_default(number);
    return is_ours(old) ? SIG_DFL : old;
}

#define HANDLER_HOOK(name, function) \
    MP_EXPORT sighandler_t name(int number, sighandler_t handler) \
    { \
        return set_handler(&real.function, number, handler); \
    }

HANDLER_HOOK(signal, signal)
HANDLER_HOOK(bsd_signal, signal)
HANDLER_HOOK(ssignal, signal)
HANDLER_HOOK(sysv_signal, sysv_signal)
HANDLER_HOOK(__sysv_signal, sysv_signal)
HANDLER_HOOK(sigset, sigset)

MP_EXPORT int siginterrupt(int number, int interrupts)
{
    mp_startup();
    restore_default(number);
    int result = real.siginterrupt(number, interrupts);
    handle_if_default(number);
    return result;
}

/* Under SA_RESETHAND the kernel restores the default unseen, and the program's handler then raises it. */
MP_EXPORT int raise(int number)
{
    mp_startup();
    handle_if_default(number);
    return real.raise(number);
}

static bool would_die_here(int number)
{
    struct sigaction now;
    sigset_t blocked;
    return own_sigaction(number, NULL, &now) == 0 && is_ours(now.sa_handler) &&
           pthread_sigmask(SIG_BLOCK, NULL, &blocked) == 0 && !sigismember(&blocked, number);
}

/* A thread that kills its own process must not run on while another is in the handler. */
MP_EXPORT int kill(pid_t pid, int number)
{
    bool is_own = is_fatal(number) && handling_pid && (pid == 0 || pid == getpid() || pid == -getpgrp());
    if (is_own)
        handle_if_default(number);
    int result = real.kill ? real.kill(pid, number) : (int)syscall(SYS_kill, pid, number);
    if (result == 0 && is_own && would_die_here(number))
        real.raise(number);
    return result;
}
