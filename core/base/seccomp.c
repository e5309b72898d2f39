#include "core/base/seccomp.h"

#include <glib.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* A filter may look at the arguments, so where the first chooses an operation, each that we use is listed. */
static const struct {
    long number, first_argument;
} trials[] = {
    {SYS_prctl, PR_SET_DUMPABLE}, /* first, so that no later trial dumps core */
    {SYS_prctl, PR_SET_NAME},
    {SYS_prctl, PR_SET_PDEATHSIG},
    {SYS_ptrace, PTRACE_SEIZE},
    {SYS_process_vm_readv, -1},
    {SYS_process_vm_writev, -1},
    {SYS_perf_event_open, 0},
    {SYS_pidfd_open, -1},
    {SYS_pidfd_getfd, -1},
    {SYS_pidfd_send_signal, -1},
    {SYS_get_robust_list, -1},
    {SYS_kcmp, -1},
    {SYS_mincore, -1},
    {SYS_setns, -1},
    {SYS_setpriority, -1},
    {SYS_sched_setaffinity, -1},
    {SYS_sched_setscheduler, -1},
    {SYS_fchown, -1},
    {SYS_fallocate, -1},
    {SYS_fstatfs, -1},
    {SYS_renameat2, -1},
    {SYS_close_range, -1},
    {SYS_pipe2, 0},
    {SYS_memfd_create, 0},
    {SYS_socket, AF_UNIX},
    {SYS_bind, -1},
    {SYS_listen, -1},
    {SYS_connect, -1},
    {SYS_setresgid, -1},
    {SYS_setresuid, -1},
};

static bool is_fatal[G_N_ELEMENTS(trials)];

static bool may_have_filter(void)
{
    g_autofree char *status = NULL;
    return !g_file_get_contents("/proc/self/status", &status, NULL, NULL) ||
           !strstr(status, "\nSeccomp:\t0\n");
}

void mp_limit_core_dumps(void)
{
    /* A limit of one byte also keeps the kernel from starting a program that collects core dumps. */
    struct rlimit limit;
    getrlimit(RLIMIT_CORE, &limit);
    limit.rlim_cur = MIN(limit.rlim_max, 1);
    setrlimit(RLIMIT_CORE, &limit);
}

/* With these arguments a call that the filter allows fails, or changes only this child. */
G_NORETURN static void try_calls(volatile size_t *reached)
{
    mp_limit_core_dumps();
    signal(SIGSYS, SIG_DFL);
    for (size_t i = 0; i < G_N_ELEMENTS(trials); *reached = ++i) {
        if (!is_fatal[i])
            syscall(trials[i].number, trials[i].first_argument, 0, 0, 0, 0, 0);
    }
    /* ThreadSanitizer would take _exit for the end of the collector. */
    for (;;)
        syscall(SYS_exit_group, 0);
}

/* Returns the trial that the child did not survive, or their count. */
static size_t run_child(size_t *reached)
{
    *reached = 0;
    pid_t child = fork();
    if (child == 0)
        try_calls(reached);
    while (child > 0 && waitpid(child, NULL, 0) < 0 && errno == EINTR) {
    }
    return *reached;
}

static void find_fatal_calls(void)
{
    if (!may_have_filter())
        return;
    size_t *reached = mmap(NULL, sizeof *reached, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    /* Without a child to try it, a call counts as fatal. */
    for (size_t next = 0; next < G_N_ELEMENTS(trials); next++) {
        if (reached != MAP_FAILED) {
            size_t survived = run_child(reached);
            next = MAX(next, survived);
        }
        if (next < G_N_ELEMENTS(trials))
            is_fatal[next] = true;
    }
    if (reached != MAP_FAILED)
        munmap(reached, sizeof *reached);
}

bool mp_seccomp_kills(long number)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    int saved_errno = errno;
    pthread_once(&once, find_fatal_calls);
    errno = saved_errno;
    bool is_listed = false, kills = false;
    for (size_t i = 0; i < G_N_ELEMENTS(trials); i++) {
        is_listed |= trials[i].number == number;
        kills |= trials[i].number == number && is_fatal[i];
    }
    g_assert(is_listed);
    return kills;
}
