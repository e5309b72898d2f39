/* Answers the mailbox. */
#ifndef MP_COLLECTOR_REQUESTS_H
#define MP_COLLECTOR_REQUESTS_H

#include "core/collector/collector.h"

struct mp_requests *mp_requests_new(struct mp_collector *collector);

/* The slots that have been posted since the last call, for mp_requests_take. */
uint32_t mp_requests_posted(struct mp_requests *requests);
void mp_requests_take(struct mp_requests *requests, uint32_t posted);

/* Lets new images go on, now that none of their events can come before their start. */
void mp_requests_after_pass(struct mp_requests *requests);

/* Frees the slots of processes that died waiting. */
void mp_requests_tidy(struct mp_requests *requests);

/* Lets whoever still waits see that the session has ended. */
void mp_requests_wake_all(struct mp_requests *requests);

#endif
