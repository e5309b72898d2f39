/* The tree of CPU zones, with times and allocations. */
#ifndef MP_ANALYSIS_ZONE_TREE_H
#define MP_ANALYSIS_ZONE_TREE_H

#include "query/analysis/scope.h"

struct mp_zone_node {
    char *name, *path;
    int64_t place_id; /* the first of the zone_places rows merged here */
    int64_t thread;   /* the kernel's id; 0 when threads are merged */
    char *thread_name;
    int depth; /* 0 at a root */
    int64_t calls, open_calls;
    int64_t total_ns, self_ns, min_ns, max_ns;
    int64_t p50_ns, p90_ns, p99_ns; /* within 2% */
    double parent_share;            /* of its parent's total_ns; for a root, of all roots' (on its thread) */
    int64_t alloc_count, alloc_bytes, live_bytes; /* while it was the innermost zone */
};

/*
 * A GArray of struct mp_zone_node in depth-first order, the longest sibling first. A window takes the zones
 * that start in it. A chosen pool or function narrows the allocation columns only.
 */
GArray *mp_zone_tree(const mp_scope *scope, bool per_thread, GError **error);

/* The merged tree, for a caller that reads no allocation column, which makes a window much cheaper. */
GArray *mp_zone_times(const mp_scope *scope, GError **error);

#endif
