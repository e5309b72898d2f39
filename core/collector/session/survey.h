/* Measures every process's resident memory now and then, on a thread of its own, as /proc may block. */
#ifndef MP_SESSION_SURVEY_H
#define MP_SESSION_SURVEY_H

#include "core/collector/session/recording.h"

struct mp_survey *mp_survey_new(struct mp_recording *recording);

/* From the main loop. */
void mp_survey_poll(struct mp_survey *survey, uint64_t monotonic_ns);

#endif
