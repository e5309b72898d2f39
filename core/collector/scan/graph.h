/* Which blocks can be reached from which. */
#ifndef MP_COLLECTOR_GRAPH_H
#define MP_COLLECTOR_GRAPH_H

#include "core/base/pipeline.h"
#include "core/collector/scan/batch.h"
#include "core/collector/scan/heap_graph.h"

/* All that following a pointer needs to know of a block, in a byte, since these are read at random. */
struct mp_node {
    bool is_reached : 1;
    bool has_edges : 1;
    bool is_unread : 1;   /* it is large or partly dead, and is read when it is reached */
    bool is_doubtful : 1; /* only memory that may be free leads to it, if any does */
};

/* Is shown memory that the search has read, from `address` on. */
typedef void mp_memory_observer(void *context, uint64_t address, const uint64_t *words, size_t count);

enum mp_piece_kind {
    MP_PIECE_WORDS, /* roots that have no address */
    MP_PIECE_ROOTS, /* or the contents of a reached block that was left unread */
    MP_PIECE_SMALL_BLOCKS,
    MP_PIECE_HEAD, /* these two are of a large block, for a heap graph */
    MP_PIECE_BODY,
    MP_PIECE_UNREAD, /* a large block, otherwise */
};

/* What goes through the pipeline. Other threads read the batch, and the search's own takes its targets. */
struct mp_graph_piece {
    enum mp_piece_kind kind;
    uint32_t block; /* the first, of small ones */
    struct mp_root_edge root;
    struct mp_batch batch;
};

struct mp_graph {
    const struct mp_scan_job *job;
    const struct mp_block_index *index;
    const GArray *dead;
    struct mp_node *nodes;
    uint32_t unreached;
    bool has_doubtful;

    /* With an observer, the search goes on after every block has been reached. */
    mp_memory_observer *observer;
    void *observer_context;

    /* Small blocks are read once, in order of address, and what they point to is kept. */
    uint32_t *edges, *edge_ends;
    size_t edge_count, edge_capacity;
    GHashTable *late_edges; /* a GArray for each unread block that mp_graph_read_unreached found some in */
    GArray *collected;      /* while it is set, targets are added to it and not reached */

    uint32_t *queue, queue_start, queue_end; /* of reached blocks that have edges */
    GArray *to_read;
    struct mp_pipeline *pipeline;
    struct mp_graph_piece pieces[MP_PIPELINE_SLOTS];

    /* With a heap graph, every block is read first, and every edge and root is kept. */
    struct mp_heap_graph *kept;
    uint32_t *offsets;        /* beside `edges` */
    uint32_t source;          /* the large block that is being linked, or MP_NO_BLOCK */
    struct mp_root_edge root; /* the kind and the thread of the roots that are added next */
    bool is_last_resort;      /* those count only for blocks that nothing else leads to */
};

/* `dead` is merged spans whose contents mean nothing, wherever they lie. `kept` may be NULL. */
void mp_graph_init(struct mp_graph *graph, const struct mp_scan_job *job, const struct mp_block_index *index,
                   const GArray *dead, struct mp_heap_graph *kept);
void mp_graph_destroy(struct mp_graph *graph);

void mp_graph_add_root_words(struct mp_graph *graph, const uint64_t *words, size_t count);

/* Blocks that lie in `span` do not become roots by that. */
void mp_graph_add_root_span(struct mp_graph *graph, struct mp_span span);

/* The same for the contents of other blocks, in order of address, that have some part in `pages` if it is
 * given. */
void mp_graph_add_root_blocks(struct mp_graph *graph, const struct mp_slot *blocks, size_t count,
                              const GArray *pages);

/* Marks all that the roots so far lead to. Until then the nodes may not show even the roots themselves. */
void mp_graph_follow(struct mp_graph *graph);

/* Whether more roots could change nothing. */
bool mp_graph_is_settled(const struct mp_graph *graph);

/* After the last mp_graph_follow: finds the edges of the unreached blocks that have not been read. */
void mp_graph_read_unreached(struct mp_graph *graph);

/* Moves the edges to the heap graph. */
void mp_graph_give_edges(struct mp_graph *graph);

struct mp_edges {
    const uint32_t *targets;
    uint32_t count;
};

/* Those of an unreached block that has some. They may lead to reached blocks too. */
MP_INLINE struct mp_edges mp_graph_edges(const struct mp_graph *graph, uint32_t block)
{
    if (MP_UNLIKELY(graph->nodes[block].is_unread)) {
        const GArray *late = g_hash_table_lookup(graph->late_edges, GUINT_TO_POINTER(block));
        return (struct mp_edges){(const uint32_t *)late->data, late->len};
    }
    return (struct mp_edges){graph->edges + graph->edge_ends[block],
                             graph->edge_ends[block + 1] - graph->edge_ends[block]};
}

#endif
