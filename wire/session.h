/*
 * Starting a collector and talking to it. The shim and the command line share this code, so it uses no heap
 * and no descriptor, and is no cancellation point.
 */
#ifndef MP_WIRE_SESSION_H
#define MP_WIRE_SESSION_H

#include <stdbool.h>
#include <sys/types.h>

struct mp_control;

/* The variable through which every process of a tree finds its collector. */
#define MP_SESSION_VARIABLE "MEMPROF_SESSION"

enum { MP_SESSION_NAME_BYTES = 32, MP_MESSAGE_BYTES = 1024 };

/*
 * Starts the collector that lies beside `shim_path`, to record the process `pid`. It reads its options from
 * the MEMPROF_* variables in `environ`; `program` and `pid` fill %e and %p. On failure returns NULL and puts
 * one line, without a newline, in `message`.
 */
struct mp_control *mp_session_start(const char *shim_path, const char *program, pid_t pid,
                                    char message[MP_MESSAGE_BYTES]);

/* NULL if that session has ended or is another user's. */
struct mp_control *mp_session_join(const char *name);

/* The value for MP_SESSION_VARIABLE, which capture_info.session holds too. */
const char *mp_session_name(const struct mp_control *control);

/* The absolute path of the capture. */
const char *mp_session_output(const struct mp_control *control);

/* Why recording stopped early, or NULL. */
const char *mp_session_failure(const struct mp_control *control);

/*
 * A process that has started or joined a session keeps the capture open, unless it declares itself an
 * observer. An observer ends with mp_session_leave.
 */
void mp_session_observe(struct mp_control *control);
void mp_session_leave(struct mp_control *control);

/* Each of these waits for the collector, and returns false if it is gone. */

/* `pid` is about to run `program`. If the shim never turns up in it, the capture says so. */
bool mp_session_expect(struct mp_control *control, pid_t pid, const char *program);

/* Commits every event so far, and finishes the capture if all its processes have ended. */
bool mp_session_sync(struct mp_control *control);

bool mp_session_pause(struct mp_control *control, bool paused);
bool mp_session_mark(struct mp_control *control, const char *text);

#endif
