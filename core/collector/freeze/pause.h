/* A time in which threads of a process stand still, and of which they notice nothing else. */
#ifndef MP_FREEZE_PAUSE_H
#define MP_FREEZE_PAUSE_H

#include "core/collector/freeze/calls.h"

/* What all pauses of one process have in common. Only one can be under way. */
struct mp_pause_lock {
    GMutex mutex;
    _Atomic uint64_t stopping_since_ns; /* 0 unless threads are being stopped */
};

struct mp_pause_target {
    pid_t pid;
    struct mp_pause_lock *lock;
    /* False after an exec, or if the pid has gone to another. Such a process is not sent into any code. */
    bool (*is_that_process)(void *context, pid_t tid);
    void *context;
};

static inline bool mp_pause_target_has(const struct mp_pause_target *target, pid_t tid)
{
    return target->is_that_process(target->context, tid);
}

enum mp_pause_purpose {
    MP_PAUSE_FOR_SNAPSHOT,
    MP_PAUSE_BEFORE_DEATH, /* calls need not go on, and a core dump should show them as they were */
};

struct mp_pause {
    const struct mp_pause_target *target;
    bool is_proved;
    struct mp_tracer tracer;
    struct mp_waits *waits;
    uint64_t start_ns;
};

/* Returns 0 or an errno. End the pause either way. */
int mp_pause_begin(struct mp_pause *pause, const struct mp_pause_target *target,
                   const struct mp_freeze_guide *guide, enum mp_pause_purpose purpose);
void mp_pause_end(struct mp_pause *pause);

/* A stopped thread that can run an errand: `wanted` if it is one. NULL if there is none. */
struct mp_tracee *mp_pause_choose_thread(const struct mp_pause *pause, pid_t wanted);

/* Any other thread of ours must call this now and then. It never waits. */
void mp_pause_watch(const struct mp_pause_lock *lock, pid_t pid);

#endif
