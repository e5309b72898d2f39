/* Where the search for reachable blocks starts. */
#ifndef MP_COLLECTOR_ROOTS_H
#define MP_COLLECTOR_ROOTS_H

#include "core/collector/collector.h"
#include "core/collector/memory/layout.h"
#include "core/collector/scan/graph.h"
#include "core/collector/scan/threads.h"

struct mp_roots {
    const struct mp_collector *collector;
    const struct mp_process *process;
    mp_layout *layout;
    const struct mp_exit_state *state;
    const GArray *threads; /* from mp_threads_stop, or NULL */
    struct mp_graph *graph;
};

/* Marks every block that they lead to. */
void mp_roots_follow(const struct mp_roots *roots);

#endif
