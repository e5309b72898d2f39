/* Where the requests of processes arrive. */
#ifndef MP_SESSION_MAILBOXES_H
#define MP_SESSION_MAILBOXES_H

#include "core/collector/session/requests.h"

struct mp_mailboxes *mp_mailboxes_new(struct mp_recording *recording, struct mp_process_watch *watch);

/* Notices deaths, and hands on the new requests. */
void mp_mailboxes_poll(struct mp_mailboxes *mailboxes, struct mp_requests *requests);

/* Frees the slots of processes that died waiting. */
void mp_mailboxes_tidy(struct mp_mailboxes *mailboxes);

/* Lets whoever still waits see that the session has ended. */
void mp_mailboxes_wake_all(struct mp_mailboxes *mailboxes);

#endif
