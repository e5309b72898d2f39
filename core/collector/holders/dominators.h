/* The dominator tree: for each node of a graph, the nearest one that every path from the top passes through.
 */
#ifndef MP_HOLDERS_DOMINATORS_H
#define MP_HOLDERS_DOMINATORS_H

#include "core/collector/holders/pointer_graph.h"

/* A node's *number* is its place in a depth-first search from the top, which has number 0. */
struct mp_dominators {
    uint32_t count;
    uint32_t *nodes;      /* by number */
    uint32_t *dominators; /* by number, and numbers themselves: each is lower than its own */
    uint32_t *order;      /* numbers; only an edge that closes a cycle leads back in this order */
    bool *has_side_entry; /* by number: a path from the top comes to it from a node with a higher number */
};

/* The graph's last node is the top. Time grows with edges times the logarithm of nodes at worst. */
void mp_dominators_find(struct mp_dominators *tree, const struct mp_pointer_graph *graph);
void mp_dominators_destroy(struct mp_dominators *tree);

#endif
