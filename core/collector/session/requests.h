/* Answers the requests of processes and commands. */
#ifndef MP_SESSION_REQUESTS_H
#define MP_SESSION_REQUESTS_H

#include "core/collector/session/stopping.h"

/* `stopping` has the parts that they go to. */
struct mp_requests *mp_requests_new(struct mp_stopping *stopping);

/* Answers it now or later. */
void mp_requests_take(struct mp_requests *requests, struct mp_request *request);

#endif
