/* Which processes belong to the session, and when each begins, runs another program and ends. */
#ifndef MP_SESSION_PROCESS_WATCH_H
#define MP_SESSION_PROCESS_WATCH_H

#include "core/collector/session/recording.h"

/* A process image, as far as the kernel is concerned. */
struct mp_image {
    struct mp_process_watch *watch;
    struct mp_process *process;
    struct mp_member *member; /* NULL if the shim never entered it */
    pid_t pid;                /* under which we may look at it, or 0 */
    pid_t watched_pid;        /* in our pid namespace; negative if it is not known */
    struct mp_exit_status status;
    char *message; /* for the user, once it has ended */
    bool over;     /* the ledger has been told */
};

/* `pid` is about to run `program`, or has begun to. */
struct mp_process_watch *mp_process_watch_new(struct mp_recording *recording, pid_t pid, const char *program);

/* Takes over a new member. */
struct mp_image *mp_process_watch_admit(struct mp_process_watch *watch, struct mp_member *member);

/* For those that are not known to be gone. */
void mp_process_watch_each_image(struct mp_process_watch *watch,
                                 void (*call)(struct mp_image *image, void *data), void *data);

/* By process id; NULL once it is known to be gone. */
struct mp_image *mp_process_watch_image(const struct mp_process_watch *watch, uint32_t id);

/* An MP_REQUEST_EXPECT, _SPAWNED or _EXEC_FAILED. */
void mp_process_watch_expect(const struct mp_image *sender, const struct mp_request_body *request,
                             const char *program);

/* It has begun to exit, and may be gone before we get to that. */
void mp_process_watch_note_exit(struct mp_image *image, int code);

/* For an image inside exit: whether the session has no other process. */
bool mp_process_watch_is_alone(const struct mp_image *image);

/* From an ordered call: the image waits inside exit. Finishes the capture if it is the last. */
void mp_process_watch_exit(struct mp_image *image, int code, uint64_t time_ns);

/* Notices deaths. */
void mp_process_watch_poll(struct mp_process_watch *watch);

/* Notices execs that passed no hook. It costs a system call for each process. */
void mp_process_watch_check_images(struct mp_process_watch *watch);

bool mp_process_watch_is_over(struct mp_process_watch *watch);

/* Whether a process has died whose end is not in the capture yet. */
bool mp_process_watch_is_settling(const struct mp_process_watch *watch);

/* For a recording that is stopped: programs that were started and have not turned up are problems. */
void mp_process_watch_report_awaited(const struct mp_process_watch *watch, uint64_t time_ns);

#endif
