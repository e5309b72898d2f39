/* Captures as Prometheus metrics. */
#ifndef MP_MONITOR_METRICS_H
#define MP_MONITOR_METRICS_H

#include <glib.h>
#include <stdint.h>

/*
 * In the text format, for a GArray of struct mp_found_capture. One that cannot be read shows in the metrics,
 * and on standard error.
 */
GString *mp_metrics_of(const GArray *captures, int64_t most_sites);

#endif
