/* Answers MP_REQUEST_FUNCTIONS and MP_REQUEST_DETOUR. It reads files, so it is for the file reader. */
#ifndef MP_SESSION_FUNCTION_REQUESTS_H
#define MP_SESSION_FUNCTION_REQUESTS_H

#include "core/collector/intake/modules.h"
#include "core/collector/session/request.h"

void mp_function_requests_answer(struct mp_request *request, struct mp_modules *modules,
                                 const GPtrArray *named);

#endif
