/*
 * usage: sandbox CALL [COMMAND...]
 * Sets a seccomp filter that kills for a system call, given by its number or a name below. Then it runs the
 * command, or else leaks 10 blocks itself, with a new thread and a forked child, and exits while a thread
 * runs.
 */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "common.h"

LEAK_AND_CHURN(1007, 2003)

#define CALL(name) \
    { \
#name, SYS_##name \
    }

static const struct {
    const char *name;
    unsigned number;
} calls[] = {CALL(prctl),        CALL(ptrace),          CALL(process_vm_readv),
             CALL(mincore),      CALL(get_robust_list), CALL(pidfd_open),
             CALL(close_range),  CALL(pipe2),           CALL(fchown),
             CALL(memfd_create), CALL(mremap),          CALL(socket),
             CALL(connect),      CALL(socketpair),      CALL(tgkill)};

static unsigned number_of(const char *call)
{
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++)
        if (strcmp(call, calls[i].name) == 0)
            return calls[i].number;
    CHECK(*call >= '0' && *call <= '9');
    return (unsigned)atoi(call);
}

static void *leak_three(void *unused)
{
    leak_here(3);
    return unused;
}

static void *idle(void *unused)
{
    pause();
    return unused;
}

int main(int argc, char **argv)
{
    CHECK(argc > 1);
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number_of(argv[1]), 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0,
                  &(struct sock_fprog){sizeof code / sizeof *code, code}) == 0);
    if (argc > 2)
        return execvp(argv[2], argv + 2);
    leak_here(4);
    churn_here(100000);
    run_in_thread_and_child(leak_three);
    pthread_t thread;
    return pthread_create(&thread, NULL, idle, NULL);
}
