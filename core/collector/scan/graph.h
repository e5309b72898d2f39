/* Which blocks can be reached from which. */
#ifndef MP_COLLECTOR_GRAPH_H
#define MP_COLLECTOR_GRAPH_H

#include "core/collector/memory/layout.h"
#include "core/collector/scan/block_index.h"
#include "core/store/leak_kind.h"

/* All that following a pointer needs to know of a block, in a byte, since these are read at random. */
struct mp_node {
    uint8_t kind : 3; /* an enum mp_leak_kind; MP_LEAK_LOST until it is reached */
    bool has_edges : 1;
    bool is_unread : 1; /* it is large, and is read when it is reached */
};

struct mp_graph {
    struct mp_block_index index;
    mp_layout *layout;
    enum mp_page_choice pages; /* that can hold a pointer to one of the blocks */
    struct mp_node *nodes;
    uint32_t unreached;

    /* Small blocks are read once, in order of address, and what they point to is kept. */
    uint32_t *edges, *edge_ends;
    size_t edge_count, edge_capacity;

    enum mp_leak_kind marking;
    uint32_t leader;                         /* the lost block whose followers are being marked */
    uint32_t *queue, queue_start, queue_end; /* of reached blocks that have edges */
    GArray *to_read;
    uint64_t *buffer, *targets;
};

/* Takes the blocks as mp_block_index_init does. */
void mp_graph_init(struct mp_graph *graph, const struct mp_slot *blocks, uint32_t count, mp_layout *layout,
                   enum mp_page_choice pages);
void mp_graph_destroy(struct mp_graph *graph);

/* At most 16,384 of them. */
void mp_graph_add_root_words(struct mp_graph *graph, const uint64_t *words, size_t count);

/* Blocks that lie in `span` do not become roots by that. */
void mp_graph_add_root_span(struct mp_graph *graph, struct mp_span span);

/* The same for small spans, which it sorts. */
void mp_graph_add_root_spans(struct mp_graph *graph, GArray *spans);

/* Marks all that the roots so far lead to. */
void mp_graph_follow(struct mp_graph *graph);

/* After the last mp_graph_follow: tells indirect blocks from lost ones. Of a cycle, one stays lost. */
void mp_graph_classify(struct mp_graph *graph);

#endif
