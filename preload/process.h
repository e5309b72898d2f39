/* This process's part in the session: its identity and its rings. */
#ifndef MP_PRELOAD_PROCESS_H
#define MP_PRELOAD_PROCESS_H

#include "preload/lock.h"
#include "preload/window.h"
#include "wire/control.h"
#include "wire/ring.h"

/* Copied out of shared memory once, since the program may overwrite that. */
struct mp_settings {
    const _Atomic uint64_t *epoch;
    uint64_t sample_bytes;
    uint32_t depth;
    unsigned clock;
};

/* A ring and what its thread needs to fill it. Zeroed in the child of a fork, like struct mp_process. */
struct mp_thread {
    alignas(64) uint64_t gate; /* see thread.h */
    uint64_t open_gate;
    uint64_t *cursor, *limit;
    uint64_t position_bias; /* from the cursor's address to its position */
    struct mp_ring *ring;
    uint64_t *origins; /* for each slot, the key of the stack and pool that the collector has there */
    uint32_t origin_shift;
    uint32_t zone_token;
    uint64_t seed; /* for keys: it changes when addresses change their meaning */
    bool is_deep;  /* so deep that every walk tries a shortcut */
    uint32_t shortcut_count;
    char *shortcuts;
    uint64_t solo_stamp; /* when it last became the soloist */
    struct mp_window window;

    uint64_t lap, trial_start_ns;
    uint32_t ring_bytes;
    pid_t tid;
    const void *owner;           /* an address in the thread's TLS; NULL for a signal handler's ring */
    struct mp_thread *interrupt; /* for a signal handler that runs while this one is in use */
    struct mp_thread *next;
};

struct mp_process {
    mp_lock lock;
    uint32_t id; /* the collector's; 0 until it knows of this process */
    pid_t pid;
    _Atomic bool exiting, unwinder_checked;
    bool may_ask_allocator;
    _Atomic uint32_t fork_count;
    uint64_t retry_ns; /* shared memory ran out: when to ask for more */
    uint32_t thread_count;
    struct mp_thread *threads, *next_to_probe;
};

/* NULL when nothing is being recorded. */
extern struct mp_control *mp_control;
extern MP_HIDDEN struct mp_settings mp_settings;
extern struct mp_process *mp_process;

/* The next three need a shelter. */
bool mp_process_join(struct mp_control *control);
void mp_process_after_fork(void);

/* A ring for the calling thread: a dead thread's, or a new one. NULL if shared memory has run out. */
struct mp_thread *mp_process_claim_ring(const void *owner);

/* A request in this process's name, as mp_request_begin. */
struct mp_request *mp_process_request(enum mp_request_kind kind, const char *text);

/* False once recording has stopped, which the first to notice tells the user. */
bool mp_process_is_recording(void);

/* Prints one line, unless standard error has become another file or a broken pipe. */
void mp_process_say(const char *message, const char *consequence);
void mp_process_remember_stderr(void);

#endif
