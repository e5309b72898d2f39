#include "wire/sandbox.h"

#include <stddef.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "wire/bare_fork.h"
#include "wire/filter.h"

enum use { FOR_PRCTL, FOR_CLOSE_RANGE, FOR_JOINING, FOR_RECORDING };

#define TRIAL(name, first_argument, use) \
    { \
        SYS_##name, first_argument, use, "a seccomp filter kills for " #name ", which memprof needs" \
    }

/* With these arguments, and zeros after them, each call fails. */
static const struct trial {
    long number, first_argument;
    enum use use;
    const char *reason;
} trials[] = {
    TRIAL(prctl, PR_GET_CHILD_SUBREAPER, FOR_PRCTL),
    TRIAL(close_range, -1, FOR_CLOSE_RANGE),
    TRIAL(socket, AF_UNIX, FOR_JOINING),
    TRIAL(bind, -1, FOR_JOINING),
    TRIAL(listen, -1, FOR_JOINING),
    TRIAL(connect, -1, FOR_JOINING),
    TRIAL(accept4, -1, FOR_JOINING),
    TRIAL(tgkill, -1, FOR_RECORDING),
    TRIAL(mremap, -1, FOR_RECORDING),
    TRIAL(memfd_create, 0, FOR_RECORDING),
    TRIAL(getsockopt, -1, FOR_RECORDING),
    TRIAL(sendto, -1, FOR_RECORDING),
    TRIAL(sendmsg, -1, FOR_RECORDING),
    TRIAL(recvfrom, -1, FOR_RECORDING),
    TRIAL(recvmsg, -1, FOR_RECORDING),
    TRIAL(socketpair, AF_UNIX, FOR_RECORDING),
};

enum { TRIAL_COUNT = sizeof trials / sizeof *trials };

enum outcome { SURVIVED, KILLED, UNTRIED };

static enum outcome try_in_child(const struct trial *trial, size_t count)
{
    pid_t child = mp_fork_unseen();
    if (child != 0)
        return child < 0 ? UNTRIED : mp_reap(child) == 0 ? SURVIVED : KILLED;
    /* A limit of one byte also keeps the kernel from starting a program that collects core dumps. */
    setrlimit(RLIMIT_CORE, &(struct rlimit){1, 1});
    for (; count > 0; count--, trial++)
        syscall(trial->number, trial->first_argument, 0, 0, 0, 0, 0);
    syscall(SYS_exit_group, 0);
    __builtin_unreachable();
}

static struct mp_sandbox find_out(void)
{
    enum outcome all = try_in_child(trials, TRIAL_COUNT);
    struct mp_sandbox sandbox = {.allows_prctl = all != UNTRIED, .allows_close_range = all != UNTRIED};
    for (const struct trial *trial = trials; all == KILLED && trial < trials + TRIAL_COUNT; trial++) {
        if (try_in_child(trial, 1) == SURVIVED)
            continue;
        sandbox.allows_prctl &= trial->use != FOR_PRCTL;
        sandbox.allows_close_range &= trial->use != FOR_CLOSE_RANGE;
        if (trial->use == FOR_RECORDING)
            sandbox.against_recording = trial->reason;
        if (trial->use >= FOR_JOINING)
            sandbox.against_joining = trial->reason;
    }
    return sandbox;
}

bool mp_sandbox_bars_joining(const struct sock_fprog *filter)
{
    for (const struct trial *trial = trials; trial < trials + TRIAL_COUNT; trial++)
        if (trial->use >= FOR_JOINING &&
            mp_filter_apply(filter->filter, filter->len, trial->number,
                            (const uint64_t[6]){(uint64_t)trial->first_argument}) == MP_FILTER_MAY_KILL)
            return true;
    return false;
}

const struct mp_sandbox *mp_sandbox(void)
{
    static struct mp_sandbox sandbox;
    static bool is_known;
    if (!is_known)
        sandbox = find_out();
    is_known = true;
    return &sandbox;
}
