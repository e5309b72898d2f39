/* Gathers what has happened since the last pass: new processes, deaths and requests. */
#ifndef MP_SESSION_MAILBOXES_H
#define MP_SESSION_MAILBOXES_H

#include "core/collector/session/listener.h"
#include "core/collector/session/requests.h"

void mp_mailboxes_poll(struct mp_members *members, struct mp_listener *listener,
                       struct mp_process_watch *watch, struct mp_requests *requests);

/* These depend on no event, so it may be called in mid-pass. */
void mp_mailboxes_take_module_requests(struct mp_process_watch *watch, struct mp_requests *requests);

#endif
