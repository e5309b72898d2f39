/*
 * The system calls that a stop disturbs. The kernel restarts most by itself, with what is left of their
 * timeouts. It fails some with EINTR instead, such as epoll_wait and those on a socket with a timeout, and it
 * cuts long writes short. Those are made to go on from where they were.
 */
#ifndef MP_FREEZE_CALLS_H
#define MP_FREEZE_CALLS_H

#include "core/collector/freeze/tracer.h"

/* Just before a stop: finds out since when the threads have been waiting. */
struct mp_waits *mp_waits_read(pid_t pid);
void mp_waits_free(struct mp_waits *waits);

/* As soon as a thread has stopped, so that it needs nothing more of us should the collector die. */
void mp_waits_continue(const struct mp_waits *waits, const struct mp_freeze_guide *guide,
                       struct mp_tracee *tracee);

#endif
