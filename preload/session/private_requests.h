/*
 * Asking the collector for something that the shim will run or call. A fork shares the mailbox, and may have
 * given up its privileges, so once the program has begun such answers come over a connection of their own.
 * All of it needs an internal section.
 */
#ifndef MP_PRELOAD_SESSION_PRIVATE_REQUESTS_H
#define MP_PRELOAD_SESSION_PRIVATE_REQUESTS_H

#include "wire/handshake.h"
#include "wire/mailbox.h"

enum { MP_BY_MAILBOX = -1 };

/* While the session's name in shared memory can still be believed. */
void mp_private_requests_prepare(void);

/* A descriptor, or MP_BY_MAILBOX on failure. */
int mp_private_requests_connect(void);

/* Replaces `message` with the answer. `connection` may be MP_BY_MAILBOX. */
bool mp_private_requests_ask(int connection, struct mp_mailbox_request *message);

#endif
