#include "query/cli/child.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/base/seccomp.h"
#include "core/base/streams.h"
#include "core/base/worker.h"
#include "wire/session.h"

/* Returns as fork does. Each of the two processes gets its own end of a connection. */
static pid_t fork_connected(int *own_end)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return -1;
    pid_t pid = fork();
    int cause = errno;
    *own_end = ends[pid == 0];
    close(ends[pid != 0]);
    errno = cause;
    return pid;
}

static void close_others(int kept, int second, int third)
{
    int last = MAX(kept, MAX(second, third)) + 1;
    if (MP_UNLESS_FATAL(SYS_close_range, close_range((unsigned)last, ~0U, 0)) != 0)
        last = getdtablesize();
    for (int descriptor = 0; descriptor < last; descriptor++) {
        if (descriptor != kept && descriptor != second && descriptor != third)
            close(descriptor);
    }
}

G_NORETURN static void become_program(int socket, char **argv, const char *preload, const sigset_t *mask)
{
    char session[MP_SESSION_NAME_BYTES + 1] = {0};
    if (recv(socket, session, MP_SESSION_NAME_BYTES, 0) > 0) {
        setenv(MP_SESSION_VARIABLE, session, 1);
        setenv("LD_PRELOAD", preload, 1);
        sigprocmask(SIG_SETMASK, mask, NULL);
        execvp(argv[0], argv);
        int cause = errno;
        send(socket, &cause, sizeof cause, MSG_NOSIGNAL);
    }
    _exit(127);
}

/*
 * A signal to the whole process group, from a terminal or from killpg, reaches the program by itself, and
 * siginfo does not tell it from one sent to us alone. This idle member of the group does: asked about a
 * signal, it says whether it got that too. The kernel signals younger members first.
 */
G_NORETURN static void become_witness(int socket, pid_t program)
{
    close_others(socket, -1, -1);
    /* Under our name and command line, pkill would make a signal to us look like one to the group. */
    MP_UNLESS_FATAL(SYS_prctl, prctl(PR_SET_NAME, "signal-witness"));
    gsize length = 0;
    g_autofree char *command_line = NULL;
    if (g_file_get_contents("/proc/self/cmdline", &command_line, &length, NULL))
        strncpy(program_invocation_name, "signal-witness", length - 1);

    for (int number; recv(socket, &number, sizeof number, 0) == sizeof number;) {
        sigset_t wanted;
        sigemptyset(&wanted);
        sigaddset(&wanted, number);
        bool seen = sigtimedwait(&wanted, NULL, &(struct timespec){0}) == number;
        send(socket, &seen, sizeof seen, MSG_NOSIGNAL);
    }
    /* `memprof run` was killed. Root of a user namespace may signal other users so, but not by the tether. */
    kill(program, SIGKILL);
    _exit(0);
}

bool mp_child_fork(struct mp_child *child, char **argv, const char *preload, GError **error)
{
    /* Job control stops and continues us along with the program. */
    static const int job_control[] = {SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT};
    /* Asked once here, the answers are the children's too. */
    mp_seccomp_kills(SYS_prctl);
    *child = (struct mp_child){.tether = {-1, -1}};
    sigset_t original_mask;
    sigfillset(&child->relayed);
    for (size_t i = 0; i < G_N_ELEMENTS(job_control); i++)
        sigdelset(&child->relayed, job_control[i]);
    sigprocmask(SIG_BLOCK, &child->relayed, &original_mask);

    child->pid = fork_connected(&child->socket);
    if (child->pid == 0)
        become_program(child->socket, argv, preload, &original_mask);
    /* If our parent left it ignored, the program's status would be thrown away. */
    signal(SIGCHLD, SIG_DFL);
    child->witness_pid = child->pid < 0 ? -1 : fork_connected(&child->witness_socket);
    if (child->witness_pid == 0)
        become_witness(child->witness_socket, child->pid);
    if (child->witness_pid < 0)
        mp_explain_failed_start("process", errno, error);
    return child->witness_pid > 0;
}

/*
 * A supervisor's SIGKILL cannot be passed on. But our death closes one end of this pipe first, and the kernel
 * then signals the owner of the other. Unlike PR_SET_PDEATHSIG, that lasts when the program changes its user.
 */
static void tether(struct mp_child *child)
{
    if (MP_UNLESS_FATAL(SYS_pipe2, pipe2(child->tether, O_CLOEXEC)) != 0)
        return;
    for (int end = 0; end < 2; end++) {
        fcntl(child->tether[end], F_SETOWN, child->pid);
        fcntl(child->tether[end], F_SETSIG, SIGKILL);
        fcntl(child->tether[end], F_SETFL, O_ASYNC);
    }
}

int mp_child_release(struct mp_child *child, const struct mp_session *session)
{
    int cause = 0;
    const char *name = mp_session_name(session);
    send(child->socket, name, strlen(name), MSG_NOSIGNAL);
    recv(child->socket, &cause, sizeof cause, 0);
    close(child->socket);
    child->socket = -1;
    close_others(STDERR_FILENO, child->witness_socket, mp_session_descriptor(session));
    mp_fill_closed_streams();
    tether(child);
    return cause;
}

static void relay(const struct mp_child *child, const siginfo_t *received)
{
    int number = received->si_signo;
    bool sent_to_group = false;
    if (send(child->witness_socket, &number, sizeof number, MSG_NOSIGNAL) == sizeof number)
        recv(child->witness_socket, &sent_to_group, sizeof sent_to_group, 0);
    if (sent_to_group && getpgid(child->pid) == getpgrp())
        return;
    /* A program that signals its parent means the process that started us. */
    pid_t target = received->si_pid == child->pid ? getppid() : child->pid;
    if (target > 0 && received->si_code == SI_QUEUE)
        sigqueue(target, number, received->si_value);
    else if (target > 0)
        kill(target, number);
}

/* As pid 1 we adopt the orphans that the program would have reaped, and zombies count against `ulimit -u`. */
static void reap_orphans(const struct mp_child *child)
{
    for (siginfo_t ended = {0}; waitid(P_ALL, 0, &ended, WEXITED | WNOWAIT | WNOHANG) == 0;
         ended.si_pid = 0) {
        if (ended.si_pid == 0 || ended.si_pid == child->pid || ended.si_pid == child->witness_pid)
            return;
        waitpid(ended.si_pid, NULL, 0);
    }
}

void mp_child_wait(struct mp_child *child)
{
    siginfo_t ended = {0};
    while (waitid(P_PID, (id_t)child->pid, &ended, WEXITED | WNOWAIT | WNOHANG) == 0 && ended.si_pid == 0) {
        reap_orphans(child);
        siginfo_t received;
        if (sigwaitinfo(&child->relayed, &received) > 0 && received.si_signo != SIGCHLD)
            relay(child, &received);
    }
}

int mp_child_reap(struct mp_child *child)
{
    int status = 0;
    kill(child->witness_pid, SIGKILL);
    waitpid(child->witness_pid, NULL, 0);
    if (child->socket >= 0)
        shutdown(child->socket, SHUT_WR);
    waitpid(child->pid, &status, 0);
    for (int end = 0; end < 2 && child->tether[end] >= 0; end++)
        close(child->tether[end]);
    return status;
}

void mp_exit_like(int wait_status)
{
    if (WIFSIGNALED(wait_status)) {
        int number = WTERMSIG(wait_status);
        sigset_t fatal;
        sigemptyset(&fatal);
        sigaddset(&fatal, number);
        /* Our core dump would replace the program's. */
        mp_limit_core_dumps();
        MP_UNLESS_FATAL(SYS_prctl, prctl(PR_SET_DUMPABLE, 0));
        signal(number, SIG_DFL);
        sigprocmask(SIG_UNBLOCK, &fatal, NULL);
        raise(number);
        _exit(128 + number);
    }
    _exit(WEXITSTATUS(wait_status));
}
