/* Where the search for reachable blocks starts. */
#ifndef MP_SCAN_ROOTS_H
#define MP_SCAN_ROOTS_H

#include "core/collector/scan/graph.h"
#include "core/collector/scan/thread_roots.h"

/* Marks every block that they lead to. */
void mp_roots_follow(struct mp_graph *graph, const struct mp_thread_roots *threads);

/*
 * The rest may follow that. A thread inside realloc holds the old block, and perhaps a new one that has not
 * been recorded yet. False if nothing says where that may be.
 */
bool mp_roots_follow_resizing(struct mp_graph *graph, const struct mp_thread_roots *threads);

/* Any part of the heap that is no recorded block may be another. Marks what those lead to as doubtful. */
void mp_roots_follow_unrecorded(struct mp_graph *graph, const struct mp_thread_roots *threads);

#endif
