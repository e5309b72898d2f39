/* Where the search for reachable blocks starts. */
#ifndef MP_SCAN_ROOTS_H
#define MP_SCAN_ROOTS_H

#include "core/collector/scan/graph.h"
#include "core/collector/scan/thread_roots.h"

/* Marks every block that they lead to. */
void mp_roots_follow(struct mp_graph *graph, const struct mp_thread_roots *threads);

#endif
