/* Asking the collector, through this process's mailbox. All of it needs an internal section. */
#ifndef MP_PRELOAD_SESSION_REQUESTS_H
#define MP_PRELOAD_SESSION_REQUESTS_H

#include <link.h>

#include "wire/mailbox.h"

/* An empty request holding `text`, which may be NULL. NULL if the collector is gone or stopped. */
struct mp_mailbox_request *mp_process_request(enum mp_request_kind kind, const char *text);

/*
 * Waits for the answer. False if the collector refuses, is gone or is stopped. A stopped one still gets the
 * request when it runs again.
 */
bool mp_mailbox_send(struct mp_mailbox_request *request);
void mp_mailbox_end(struct mp_mailbox_request *request);

/* All three steps, for a request that has only a pid and text. */
bool mp_mailbox_simple(enum mp_request_kind kind, pid_t pid, const char *text);

/*
 * A function of a loaded module, or NULL. One that is not exported is asked of the collector, which reads the
 * file. Do that only at start-up: a forked child, which may give up its privileges, could forge the answer.
 */
void *mp_process_find_function(const struct link_map *module, const char *name);

#endif
