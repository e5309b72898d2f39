/* What the servers among the test programs do for each request. */
#ifndef TESTS_PROGRAMS_REQUEST_H
#define TESTS_PROGRAMS_REQUEST_H

#include <memprof.h>

#include "common.h"

LEAK_AND_CHURN(1007, 2003)

static inline void handle_request(void)
{
    memprof_zone request = MEMPROF_ZONE_BEGIN("request");
    churn_here(2);
    memprof_zone parse = MEMPROF_ZONE_BEGIN("parse");
    churn_here(1);
    memprof_zone_end(parse);
    memprof_zone_end(request);
}

#endif
