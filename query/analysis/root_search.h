/* A breadth-first search of a snapshot's pointers, from its roots and then from the blocks that none reaches.
 */
#ifndef MP_ANALYSIS_ROOT_SEARCH_H
#define MP_ANALYSIS_ROOT_SEARCH_H

#include "core/store/stored_graph.h"

/* A block is visited once from each of its nearest roots, up to this many. */
enum { MP_ROOTS_OF_BLOCK = 4 };

/* How far ahead a loop over visits asks for memory. */
enum { MP_VISITS_AHEAD = 8 };

#define MP_NO_ROOT UINT32_MAX

/* One arrival at a block. Visits are numbered from 1, and 0 is none. */
struct mp_block_visit {
    uint32_t block;
    uint32_t from;  /* the visit to the block before; 0 at the start of a path */
    uint32_t edge;  /* that leads here from it */
    uint32_t root;  /* the name of the path's root, or MP_NO_ROOT */
    uint32_t older; /* the same block's previous visit */
};

typedef struct mp_root_search {
    struct mp_block_visit *visits;
    uint32_t visit_count, capacity; /* with the unused first */
    uint32_t *last_visits;          /* by block; every block has one */
    /* By the visit that starts paths without a root: the one that ends the shortest cycle, which no block
     * lists. */
    GHashTable *cycle_ends;
} mp_root_search;

/* The graph needs its sizes, verdicts, edge counts, targets and labels. Edges that the holders ignore are not
 * used.
 */
mp_root_search *mp_root_search_run(const mp_stored_graph *graph);
void mp_root_search_free(mp_root_search *search);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(mp_root_search, mp_root_search_free)

#endif
