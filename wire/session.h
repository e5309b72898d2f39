/* A command's connection to a collector. */
#ifndef MP_WIRE_SESSION_H
#define MP_WIRE_SESSION_H

#include "wire/control.h"
#include "wire/requests.h"

struct mp_session;

/* Starts a collector, as mp_launch, for a process that is about to run `program`. On failure returns NULL and
 * puts one line in `message`. */
struct mp_session *mp_session_start(const char *shim_path, const char *program, pid_t pid,
                                    char message[MP_MESSAGE_BYTES]);

/*
 * Finds a running collector, also inside a container that we may look into. `owner` owns its capture. NULL
 * sets errno: ETIMEDOUT if it is there but does not answer.
 */
struct mp_session *mp_session_join(const char *name, uid_t owner);

void mp_session_leave(struct mp_session *session);

/* It must stay open. */
int mp_session_descriptor(const struct mp_session *session);

/* The value for MP_SESSION_VARIABLE, which capture_info.session holds too. */
const char *mp_session_name(const struct mp_session *session);

/* The absolute path of the capture. If that was renamed, mp_session_sync learns so once it is finished. */
const char *mp_session_output(const struct mp_session *session);

/* Why recording stopped early, or NULL. */
const char *mp_session_failure(const struct mp_session *session);

/* Each of these waits for the collector. It returns false if that refuses, is gone, or is stopped. */

/* `text` may be NULL. So may `answer`, which otherwise has room for MP_REQUEST_TEXT_BYTES. */
bool mp_session_ask(struct mp_session *session, struct mp_request_body *body, const char *text, char *answer);

/* Ends the recording, if it has not ended, and waits for the detach. `trouble` is as `answer`, and mostly
 * empty. */
bool mp_session_stop(struct mp_session *session, char *trouble);

/* Commits every event so far, and finishes the capture if all its processes have ended. */
bool mp_session_sync(struct mp_session *session);

#endif
