/* This process's part in the session: its identity, its settings and its shared memory. */
#ifndef MP_PRELOAD_SESSION_PROCESS_H
#define MP_PRELOAD_SESSION_PROCESS_H

#include <limits.h>

#include "preload/session/internal.h"
#include "preload/session/requests.h"
#include "wire/arch.h"
#include "wire/control.h"
#include "wire/freeze.h"
#include "wire/member_record.h"
#include "wire/ring.h"

/* Copied out of shared memory once, since the program may overwrite that. */
struct mp_settings {
    const _Atomic uint64_t *epoch;
    uint64_t sample_bytes;
    uint32_t depth;
    unsigned clock;
    bool callers, checks_stacks;
};

/* Zeroed in the child of a fork. */
struct mp_process_state {
    mp_lock lock, arena_lock, search_lock, swap_lock;
    uint32_t swapping_count; /* threads that are inside a swap; under swap_lock */
    _Atomic uint32_t id;     /* 0 until it has been introduced; the collector's, if that answered */
    pid_t pid;
    struct mp_member_record *record;
    mp_segment_id record_id;
    _Atomic pid_t slot_users[MP_MAILBOX_SLOTS]; /* 0 for a free one */
    _Atomic uint32_t request_count;
    _Atomic bool exiting, has_sent_suppressions, unwinder_checked;
    bool may_ask_allocator;
    _Atomic uint32_t fork_count;
};

/* NULL when nothing is being recorded. */
extern struct mp_control *mp_control;
extern MP_HIDDEN struct mp_settings mp_settings;
extern struct mp_process_state *mp_process;
extern struct mp_freeze_guide mp_freeze_guide;

/* Is added to the ids that the program keeps for us, and differs from one attach to the next. */
extern MP_HIDDEN uint32_t mp_id_base;

/*
 * The program may have a seccomp filter, which could kill it for a system call that it never makes
 * itself.
 */
extern _Atomic bool mp_process_is_sandboxed;

/* It has added a filter that is known to kill for these. It then gets no new rings, or no ring is taken back.
 */
extern _Atomic bool mp_process_may_not_remap, mp_process_may_not_signal;
extern bool mp_process_lacks_mincore;

/* These need an internal section. */

/* What needs no session. False if there is no memory for it. */
bool mp_process_init(void);

/*
 * Follows mp_handshake_greet, and closes the connection. `inodes`, unless NULL, gets those of the shared
 * memory. NULL puts one line in `message`.
 */
struct mp_control *mp_process_enter(int connection, const char *name, uint64_t *inodes,
                                    char message[MP_MESSAGE_BYTES]);

/* Starts to record, once everything else is ready. */
void mp_process_begin(struct mp_control *control);
void mp_process_after_fork(void);

/* Tells the collector of this process, unless that is done. False if there is no memory for that. */
bool mp_process_announce(void);

/* The same, and it waits for the collector to take note. */
bool mp_process_introduce(void);

/* A new segment of rings, as `header` describes them, which the collector will find. NULL as mp_arena_take.
 */
struct mp_ring *mp_process_add_rings(const struct mp_segment_header *header, mp_segment_id *id);

/* From here on the session may end without waiting for this process. */
void mp_process_leave(void);

/* Where modules go that the collector could not be asked about. */
struct mp_arena_header *mp_process_arena(void);

/* An absolute path, unless /proc is missing. */
const char *mp_process_executable(void);

/* Returns `path`, which then has the working directory in front of a relative `name`. */
const char *mp_process_absolute_path(char path[static PATH_MAX], const char *name);

/* False once recording has stopped, which the first to notice tells the user. */
bool mp_process_is_recording(void);

/* Prints one line, unless standard error has become another file or a broken pipe. */
void mp_process_say(const char *message, const char *consequence);
void mp_process_remember_stderr(void);

#endif
