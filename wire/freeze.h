/*
 * What the shim keeps ready so that the collector can freeze a running process. The collector stops the
 * threads with ptrace and sends one of them on an *errand*, into code of the shim's. Should the collector die
 * meanwhile, that thread finds its way back by itself. Addresses are the process's own.
 */
#ifndef MP_WIRE_FREEZE_H
#define MP_WIRE_FREEZE_H

#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/user.h>

#include "wire/exit_state.h"

/* A copy sends it to itself once it holds nothing of the program's. That stops it only if it is traced. */
enum { MP_COPY_READY_SIGNAL = SIGURG };

enum mp_errand_kind {
    MP_ERRAND_NONE,
    MP_ERRAND_COPY,   /* as a child, which only a wait with __WALL or __WCLONE sees */
    MP_ERRAND_ORPHAN, /* as a grandchild without a parent, unless the process would adopt that */
    MP_ERRAND_REAP,   /* waits for `child` */
};

struct mp_errand {
    struct user_regs_struct registers; /* this and the next are the way back */
    uint64_t signal_mask;
    uint32_t kind;
    int32_t child;            /* the copy, if it is a child; 0 if it is an orphan; or a negative errno */
    int32_t descriptor_limit; /* above every open one */
    bool may_prctl, may_close_range;
};

/*
 * Some system calls do not go on after a stop: they fail with EINTR, or return what they have done so far.
 * The thread then makes the rest of the call from the shim, with this on its stack.
 */
struct mp_call_rest {
    uint64_t arguments[6], number, pc; /* of the program's call; pc lies after it */
    uint64_t done;                     /* is added to the result */
    int64_t timed_out;                 /* the result, if a wait before the call runs out */
    /* If the rest gives `first_bytes`, it is made once more with these as its second and third arguments. */
    uint64_t first_bytes, later_arguments[2];
    uint64_t shortened_ns; /* the CLOCK_MONOTONIC from which its timeout counts */
    struct timespec timeout;
    struct pollfd wait;
    struct iovec first_vector;
    struct msghdr first_message, later_message;
};

/* A process tells the collector where its own is. */
struct mp_freeze_guide {
    struct mp_exit_state state;
    uint64_t environment, has_fibers, mappings_missed, is_sandboxed; /* the addresses of what may change */
    uint64_t fork_advice_count; /* rises before and after each madvise that keeps memory from a copy */

    /* A copy that is asked before it ends calls __lsan_default_suppressions, and signals once more. */
    bool wants_suppressions;
    uint64_t suppressions, suppression_bytes;

    uint64_t errand, errand_code;
    uint64_t errand_done; /* after its last system call, which restores the signal mask */

    /* Both lie after a system call: the rest of the program's, and a ppoll that is followed by all of it. */
    uint64_t after_rest, after_wait;
    uint64_t checked_filter_count;       /* that many seccomp filters are known to allow errands */
    uint64_t go_code_start, go_code_end; /* which runs on stacks without room for a struct mp_call_rest */
};

#endif
