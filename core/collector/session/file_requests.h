/* Requests that need a program's files read. That may take long, so it has a thread of its own. */
#ifndef MP_SESSION_FILE_REQUESTS_H
#define MP_SESSION_FILE_REQUESTS_H

#include "core/collector/session/recording.h"
#include "core/collector/session/request.h"

struct mp_file_requests *mp_file_requests_new(struct mp_recording *recording);

/* Answers an MP_REQUEST_MODULE or MP_REQUEST_SYMBOL. */
void mp_file_requests_take(struct mp_file_requests *files, struct mp_request *request);

/*
 * From an ordered call. A file that a process lets go of may be overwritten, so this grants the request, with
 * `text`, once the resolver has copies of those that it still needs.
 */
void mp_file_requests_answer_once_safe(struct mp_file_requests *files, struct mp_request *request,
                                       const char *text);

#endif
