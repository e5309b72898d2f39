/* Which processes belong to the session, and when each begins, runs another program and ends. */
#ifndef MP_SESSION_PROCESS_WATCH_H
#define MP_SESSION_PROCESS_WATCH_H

#include "core/collector/session/recording.h"

/* A process image, as far as the kernel is concerned. */
struct mp_image {
    struct mp_process_watch *watch;
    struct mp_process *process;
    pid_t pid; /* in the collector's pid namespace */
    int first_segment_id;
    GPtrArray *segments, *readers;
    struct mp_exit_status status;
    char *message; /* for the user, once it has ended */
    bool over;     /* the ledger has been told */
};

struct mp_process_watch *mp_process_watch_new(struct mp_recording *recording, int control_id);

/* NULL if its rings cannot be attached. */
struct mp_image *mp_process_watch_hello(struct mp_process_watch *watch, const struct mp_request_body *hello,
                                        const char *program);
bool mp_process_watch_add_rings(struct mp_image *image, struct mp_ring_segment segment);

/* By process id; NULL once it is known to be gone. */
struct mp_image *mp_process_watch_image(const struct mp_process_watch *watch, uint32_t id);

/* An MP_REQUEST_EXPECT, _SPAWNED or _EXEC_FAILED. */
void mp_process_watch_expect(struct mp_process_watch *watch, const struct mp_request_body *request,
                             const char *program);

/* From an ordered call: the image waits inside exit. Finishes the capture if it is the last. */
void mp_process_watch_exit(struct mp_image *image, int code, uint64_t time_ns);

/* Notices deaths. */
void mp_process_watch_poll(struct mp_process_watch *watch);

/* Notices execs that passed no hook. It costs a system call for each process. */
void mp_process_watch_check_images(struct mp_process_watch *watch);

bool mp_process_watch_is_over(struct mp_process_watch *watch);

#endif
