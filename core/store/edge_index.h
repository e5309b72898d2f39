/*
 * Finds a stored graph's pointers by the allocation at either end. Pointers are numbered: first those of the
 * roots, then those of the blocks.
 */
#ifndef MP_STORE_EDGE_INDEX_H
#define MP_STORE_EDGE_INDEX_H

#include "core/store/stored_graph.h"

/* Zero all but `graph`, which needs its ids, edge counts and targets. Each part is made when first needed. */
struct mp_edge_index {
    mp_stored_graph *graph;
    uint32_t *blocks_by_id; /* a hash table of blocks' indexes plus 1 */
    int hash_bits;
    uint32_t *incoming_starts, *incoming;
};

/* Frees the graph too. */
void mp_edge_index_clear(struct mp_edge_index *index);

/* The pointers numbers[next] up to numbers[end], or next up to end themselves if `numbers` is NULL. */
struct mp_edge_run {
    const uint32_t *numbers;
    uint64_t next, end;
};

struct mp_edge_run mp_edges_from(struct mp_edge_index *index, uint64_t allocation_id);
struct mp_edge_run mp_edges_to(struct mp_edge_index *index, uint64_t allocation_id);

/* The block that has the graph's edge in it. `guess` is the answer for a nearby edge, or 0. */
uint32_t mp_edge_source(const mp_stored_graph *graph, uint32_t edge, uint32_t guess);

#endif
