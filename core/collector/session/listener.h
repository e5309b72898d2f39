/*
 * The collector's side of wire/handshake.h. It has a thread of its own, so that a program can start however
 * busy the collector is. That thread also shows waiting programs that the collector is alive.
 */
#ifndef MP_SESSION_LISTENER_H
#define MP_SESSION_LISTENER_H

#include "core/collector/intake/members.h"
#include "core/collector/session/request.h"

/* Starts the thread. Nobody is let in yet. NULL on failure. */
struct mp_listener *mp_listener_new(struct mp_control *control, int control_fd, GError **error);

/* Begins to let processes and commands in, first the one at MP_LAUNCH_DESCRIPTOR. */
void mp_listener_open(struct mp_listener *listener, struct mp_members *members);

/* Leaves `memprof run` the answer to the MP_REQUEST_SYNC that it may send after we have gone. */
void mp_listener_tell_launcher(struct mp_listener *listener, const char *final_path);

/* The next request from a command, or NULL. */
struct mp_request *mp_listener_take_request(struct mp_listener *listener);

#endif
