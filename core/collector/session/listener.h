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

/* Takes a connection that needs no secret. Any thread may call it. */
void mp_listener_adopt(struct mp_listener *listener, int connection);

/* That of the first process to be let in, or NULL. It lasts as long as the listener. */
struct mp_known_arena *mp_listener_first_arena(const struct mp_listener *listener);

/* Leaves the command that started us the answer to a request that it may send after we have gone. */
void mp_listener_tell_launcher(struct mp_listener *listener, enum mp_request_kind kind, const char *text);
bool mp_listener_has_lost_launcher(const struct mp_listener *listener);

/* The next request from a command, or NULL. */
struct mp_request *mp_listener_take_request(struct mp_listener *listener);

#endif
