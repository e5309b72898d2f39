/* Times as a clock on the wall shows them, placed in a capture. */
#ifndef MP_ANALYSIS_TIME_OF_DAY_H
#define MP_ANALYSIS_TIME_OF_DAY_H

#include "query/analysis/capture_facts.h"

/*
 * Reads an ISO 8601 date, time of day or both, which are local unless they name their zone. False if the text
 * is none. The result may lie outside the capture.
 *
 * A time of day means the first such after `after_ns` or, if that is 0, the latest in the capture. If there
 * is none, it means the nearest.
 */
bool mp_time_of_day_parse(const char *text, const struct mp_capture_facts *facts, int64_t after_ns,
                          int64_t *time_ns);

/* The local date and time of a moment of the capture, to free. */
char *mp_time_of_day_text(const struct mp_capture_facts *facts, int64_t time_ns);

#endif
