/*
 * Pausing a process that may have no shim, and calling its functions. The code for that goes into the padding
 * after a module's own, and leaves a thread as it found it even if the collector dies half way.
 */
#ifndef MP_ATTACH_REMOTE_CALL_H
#define MP_ATTACH_REMOTE_CALL_H

#include "core/collector/attach/target.h"
#include "core/collector/freeze/pause.h"

struct mp_caller {
    struct mp_target *target;
    struct mp_pause_target paused;
    struct mp_pause pause;
    struct mp_freeze_guide guide;
    uint64_t code; /* where ours is, or goes */
    bool has_code;
    uint64_t errno_location;
};

/* Changes nothing in the process. False if it has no room for the code. */
bool mp_caller_init(struct mp_caller *caller, struct mp_target *target, struct mp_pause_lock *lock);

/* Stops all threads. Returns 0 or an errno. End the pause either way. */
int mp_caller_pause(struct mp_caller *caller);

/* Its registers as the program knows them, also while it makes the rest of a call for us. */
struct user_regs_struct mp_caller_registers(const struct mp_caller *caller, const struct mp_tracee *tracee);

struct mp_call_order {
    struct mp_tracee *thread;
    struct mp_remote_call call; /* gets the result */
    bool may_block; /* for a lock that another thread holds. The others are let go if it takes long. */

    /* Is told of each system call that has succeeded, and may change `call`. May be NULL. */
    void (*after_system_call)(struct mp_call_order *order, const struct mp_system_call *done);
    void *data;
    uint64_t address; /* of `call` in the process, once it runs */
};

/* False if the thread did not come back. */
bool mp_caller_call(struct mp_caller *caller, struct mp_call_order *order);

#endif
