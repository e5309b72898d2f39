/* A snapshot's pointers, as the holders see them: with names, and with a say in who holds what. */
#ifndef MP_HOLDERS_POINTER_GRAPH_H
#define MP_HOLDERS_POINTER_GRAPH_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "wire/arch.h"

/* How good a pointer's claim to its block is. Only the best ones to a block count; see claims.h. */
enum mp_pointer_claim {
    MP_CLAIM_OWNER,    /* a container or a smart pointer */
    MP_CLAIM_UNTYPED,  /* so it may be either of its neighbours */
    MP_CLAIM_RAW,      /* declared as a plain pointer */
    MP_CLAIM_BORROWED, /* a weak pointer, an iterator, a view, or a local plain pointer */
    MP_CLAIM_STALE,    /* probably left over, or chance: no variable or element lies there */
    MP_CLAIM_RUNTIME,
    MP_CLAIM_LAST, /* from what may be no root at all */
    MP_CLAIM_NONE,
    MP_CLAIM_BITS = 3,
};

/* A *step* is the name of a pointer in its block, by index. These two are always there. */
enum { MP_STEP_LINK, MP_STEP_UNNAMED };

/* A step and a claim. */
MP_INLINE uint32_t mp_label(uint32_t step, enum mp_pointer_claim claim)
{
    return step << MP_CLAIM_BITS | claim;
}

MP_INLINE uint32_t mp_label_step(uint32_t label)
{
    return label >> MP_CLAIM_BITS;
}

MP_INLINE enum mp_pointer_claim mp_label_claim(uint32_t label)
{
    return (enum mp_pointer_claim)(label & ((1 << MP_CLAIM_BITS) - 1));
}

/* Several pointers may belong to one *root*, such as the three of a vector. */
struct mp_root_pointer {
    uint32_t root, block, label;
};

/* Its nodes are the blocks. Those of the roots, and the top, follow after mp_pointer_graph_close. */
struct mp_pointer_graph {
    uint32_t block_count, node_count;
    uint32_t *edge_starts; /* the edges of node n are those from edge_starts[n] up to edge_starts[n + 1] */
    uint32_t *targets, *labels;
    GArray *root_pointers;
};

/* Drops the edges that have no claim or repeat the one before, and adds the roots and the top. */
void mp_pointer_graph_close(struct mp_pointer_graph *graph, uint32_t root_count);

void mp_pointer_graph_destroy(struct mp_pointer_graph *graph);

#endif
