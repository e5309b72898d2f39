/* Where the search for reachable blocks starts. */
#ifndef MP_SCAN_ROOTS_H
#define MP_SCAN_ROOTS_H

#include "core/collector/scan/graph.h"
#include "core/collector/scan/job.h"

/* Marks every block that they lead to. */
void mp_roots_follow(const struct mp_scan_job *job, struct mp_graph *graph);

#endif
