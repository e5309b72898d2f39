/* Answers the mailbox. */
#ifndef MP_SESSION_REQUESTS_H
#define MP_SESSION_REQUESTS_H

#include "core/collector/session/process_watch.h"

struct mp_requests *mp_requests_new(struct mp_recording *recording, struct mp_process_watch *watch);

/* The slots that have been posted since the last call, for mp_requests_take. */
uint32_t mp_requests_posted(struct mp_requests *requests);
void mp_requests_take(struct mp_requests *requests, uint32_t posted);

/* Frees the slots of processes that died waiting. */
void mp_requests_tidy(struct mp_requests *requests);

/* Lets whoever still waits see that the session has ended. */
void mp_requests_wake_all(struct mp_requests *requests);

#endif
