/* The tree of CPU zones, with times and allocations. */
#ifndef MP_ANALYSIS_ZONE_TREE_H
#define MP_ANALYSIS_ZONE_TREE_H

#include "query/analysis/processes.h"
#include "query/analysis/scope.h"
#include "query/analysis/zone_nodes.h"

/* The calls of one zone under one chain of parents, on one thread or on all. */
struct mp_zone_total {
    const struct mp_zone_node_info *node; /* the first of those merged here */
    const struct mp_thread_info *thread;  /* NULL when threads are merged */
    int depth;                            /* 0 at a root of this tree */
    struct mp_zone_timing timing;
    int64_t p50_ns, p90_ns, p99_ns; /* within 2% */
    double parent_share;            /* of its parent's total_ns; for a root, of all roots' (on its thread) */
    /* Of the blocks made while it was the innermost zone. */
    int64_t alloc_count, alloc_bytes, live_bytes, unfreed_bytes;
};

typedef struct mp_zone_tree {
    GArray *rows; /* struct mp_zone_total in depth-first order, the longest sibling first */
    /* What the rows point to. */
    mp_zone_nodes *nodes;
    GArray *threads;
} mp_zone_tree;

enum mp_zone_tree_option {
    MP_ZONES_PER_THREAD = 1 << 0,
    MP_ZONES_MERGE_NAMES = 1 << 1,      /* calls count under their declared name */
    MP_ZONES_MERGE_MANY_NAMES = 1 << 2, /* the same, for zones that have too many names to read */
};

/*
 * A window takes the zones that start in it. A chosen pool or function narrows the allocation columns only.
 */
mp_zone_tree *mp_zone_tree_build(const mp_scope *scope, unsigned options, GError **error);
void mp_zone_tree_free(mp_zone_tree *tree);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(mp_zone_tree, mp_zone_tree_free)

#endif
