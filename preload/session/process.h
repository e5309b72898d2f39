/* This process's part in the session: its identity, its settings and its requests. */
#ifndef MP_PRELOAD_SESSION_PROCESS_H
#define MP_PRELOAD_SESSION_PROCESS_H

#include <link.h>

#include "preload/session/internal.h"
#include "wire/arch.h"
#include "wire/control.h"
#include "wire/ring.h"

/* Copied out of shared memory once, since the program may overwrite that. */
struct mp_settings {
    const _Atomic uint64_t *epoch;
    uint64_t sample_bytes;
    uint32_t depth;
    unsigned clock;
    bool callers;
};

/* Zeroed in the child of a fork. */
struct mp_process_state {
    mp_lock lock;
    uint32_t id; /* the collector's; 0 until it knows of this process */
    pid_t pid;
    _Atomic bool exiting, has_sent_suppressions, unwinder_checked;
    bool may_ask_allocator;
    _Atomic uint32_t fork_count;
};

/* NULL when nothing is being recorded. */
extern struct mp_control *mp_control;
extern MP_HIDDEN struct mp_settings mp_settings;
extern struct mp_process_state *mp_process;

/*
 * The program may have installed a seccomp filter, which could kill it for a system call that it never makes
 * itself.
 */
extern _Atomic bool mp_process_is_sandboxed;

/* The next two need an internal section. */
bool mp_process_join(struct mp_control *control);
void mp_process_after_fork(void);

/* Gives the collector more rings; the first call introduces the process. */
bool mp_process_announce_rings(const struct mp_ring_segment *segment);

/* A request in this process's name, as mp_mailbox_begin. */
struct mp_mailbox_request *mp_process_request(enum mp_request_kind kind, const char *text);

/*
 * A function of a loaded module, or NULL. One that is not exported is asked of the collector, which reads the
 * file.
 */
void *mp_process_find_function(const struct link_map *module, const char *name);

/* False once recording has stopped, which the first to notice tells the user. */
bool mp_process_is_recording(void);

/* Prints one line, unless standard error has become another file or a broken pipe. */
void mp_process_say(const char *message, const char *consequence);
void mp_process_remember_stderr(void);

#endif
