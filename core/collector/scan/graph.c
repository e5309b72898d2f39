#include "core/collector/scan/graph.h"

enum {
    WORD_BYTES = sizeof(uint64_t),
    BUFFER_BYTES = 128 << 10,
    LARGE_BYTES = 16 << 10,   /* such a block is worth a read of its own, and only if that can matter */
    SKIPPED_GAP_BYTES = 4096, /* a longer gap costs more to read than a system call */
    SPARSE_BYTES = 16 << 10,  /* from here it pays to ask which pages are used */
    PREFETCH_BLOCKS = 8,
    MAX_EDGES = 1 << 30,
};

void mp_graph_init(struct mp_graph *graph, const struct mp_slot *blocks, uint32_t count, mp_layout *layout,
                   enum mp_page_choice pages)
{
    _Static_assert(MP_LEAK_LOST == 0, "zeroed kinds must be unreached");
    *graph = (struct mp_graph){.layout = layout,
                               .pages = pages,
                               .marking = MP_LEAK_REACHABLE,
                               .leader = MP_NO_BLOCK,
                               .to_read = g_array_new(false, false, sizeof(uint32_t)),
                               .buffer = g_malloc(BUFFER_BYTES),
                               .targets = g_malloc(BUFFER_BYTES)};
    mp_block_index_init(&graph->index, blocks, count);
    graph->unreached = graph->index.count;
    graph->nodes = g_new0(struct mp_node, graph->index.count);
    graph->queue = g_new(uint32_t, graph->index.count);
}

void mp_graph_destroy(struct mp_graph *graph)
{
    mp_block_index_destroy(&graph->index);
    g_free(graph->nodes);
    g_free(graph->edges);
    g_free(graph->edge_ends);
    g_free(graph->queue);
    g_array_unref(graph->to_read);
    g_free(graph->buffer);
    g_free(graph->targets);
}

/* The whole words of a block. */
static struct mp_span words_of(const struct mp_slot *slot)
{
    uint64_t start = (slot->key + WORD_BYTES - 1) & -(uint64_t)WORD_BYTES;
    return (struct mp_span){start,
                            MAX(start, (slot->key + mp_block_size(&slot->block)) & -(uint64_t)WORD_BYTES)};
}

static bool is_large(const struct mp_graph *graph, uint32_t block)
{
    return mp_block_size(&graph->index.blocks[block].block) >= LARGE_BYTES;
}

/* Before a block is linked, this does nothing. Linking then makes up for it. */
MP_INLINE void visit_later(struct mp_graph *graph, uint32_t block)
{
    if (graph->nodes[block].has_edges)
        graph->queue[graph->queue_end++] = block;
    else if (graph->nodes[block].is_unread)
        g_array_append_val(graph->to_read, block);
}

MP_INLINE void reach(struct mp_graph *graph, uint32_t block)
{
    if (block == MP_NO_BLOCK || graph->nodes[block].kind != MP_LEAK_LOST || block == graph->leader)
        return;
    graph->nodes[block].kind = graph->marking;
    graph->unreached--;
    /* An earlier leader has had its turn. */
    if (graph->leader == MP_NO_BLOCK || block > graph->leader)
        visit_later(graph, block);
}

void mp_graph_add_root_words(struct mp_graph *graph, const uint64_t *words, size_t count)
{
    uint64_t *end = mp_block_index_sift(&graph->index, words, count, graph->targets);
    mp_block_index_find_all(&graph->index, graph->targets, (size_t)(end - graph->targets));
    for (const uint64_t *target = graph->targets; target != end; target++)
        reach(graph, (uint32_t)*target);
}

static bool is_settled(const struct mp_graph *graph)
{
    return !graph->unreached || graph->layout->remote.error;
}

static void reach_from_all(struct mp_graph *graph, struct mp_span span)
{
    for (uint64_t address = span.start; address < span.end && !is_settled(graph); address += BUFFER_BYTES) {
        size_t size_bytes = MIN(span.end - address, (uint64_t)BUFFER_BYTES);
        mp_remote_read(&graph->layout->remote, address, graph->buffer, size_bytes);
        mp_graph_add_root_words(graph, graph->buffer, size_bytes / WORD_BYTES);
    }
}

static void reach_from(struct mp_graph *graph, struct mp_span span)
{
    span.start = (span.start + WORD_BYTES - 1) & -(uint64_t)WORD_BYTES;
    if (span.end <= span.start + SPARSE_BYTES || is_settled(graph)) {
        reach_from_all(graph, span);
        return;
    }
    g_autoptr(GArray) parts = g_array_new(false, false, sizeof(struct mp_span));
    for (struct mp_span part; mp_layout_take_readable(graph->layout, &span, &part);)
        mp_remote_find_pages(&graph->layout->remote, part, graph->pages, parts);
    for (guint i = 0; i < parts->len; i++)
        reach_from_all(graph, g_array_index(parts, struct mp_span, i));
}

void mp_graph_add_root_span(struct mp_graph *graph, struct mp_span span)
{
    const struct mp_block_index *index = &graph->index;
    uint32_t block = mp_block_index_after(index, 0, index->count, span.start);
    if (block > 0)
        span.start = MAX(span.start, mp_block_end(&index->blocks[block - 1]));
    for (; block < index->count && index->blocks[block].key < span.end; block++) {
        reach_from(graph, (struct mp_span){span.start, index->blocks[block].key});
        span.start = mp_block_end(&index->blocks[block]);
    }
    reach_from(graph, span);
}

/* Whether one read should go on to take in `next`, which does not start before `window`. */
static bool joins(struct mp_span window, struct mp_span next)
{
    return next.start <= window.end + SKIPPED_GAP_BYTES && next.end - window.start <= BUFFER_BYTES;
}

static int compare_starts(const void *left, const void *right)
{
    const struct mp_span *a = left, *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

void mp_graph_add_root_spans(struct mp_graph *graph, GArray *spans)
{
    if (!spans->len)
        return;
    g_array_sort(spans, compare_starts);
    const struct mp_span *span = (const struct mp_span *)spans->data, *end = span + spans->len;
    while (span != end && !is_settled(graph)) {
        struct mp_span window = *span;
        const struct mp_span *first = span++;
        if (window.end - window.start >= LARGE_BYTES) {
            mp_graph_add_root_span(graph, window);
            continue;
        }
        for (; span != end && span->end - span->start < LARGE_BYTES && joins(window, *span); span++)
            window.end = MAX(window.end, span->end);
        mp_remote_read(&graph->layout->remote, window.start, graph->buffer, window.end - window.start);
        for (; first != span; first++)
            mp_graph_add_root_words(graph, graph->buffer + (first->start - window.start) / WORD_BYTES,
                                    (first->end - first->start) / WORD_BYTES);
    }
}

static void leave_unread(struct mp_graph *graph, uint32_t block)
{
    graph->edge_ends[block + 1] = (uint32_t)graph->edge_count;
    graph->nodes[block].is_unread = true;
    if (graph->nodes[block].kind == MP_LEAK_REACHABLE)
        visit_later(graph, block);
}

static void link_block(struct mp_graph *graph, uint32_t block, const uint64_t *target, const uint64_t *end)
{
    if (graph->nodes[block].kind == MP_LEAK_REACHABLE) {
        for (; target != end; target++)
            reach(graph, (uint32_t)*target);
    } else {
        size_t first_edge = graph->edge_count, edge = first_edge;
        for (uint32_t previous = block; target != end; previous = (uint32_t)*target++) {
            graph->edges[edge] = (uint32_t)*target;
            edge += *target != MP_NO_BLOCK && *target != previous;
        }
        graph->edge_count = edge;
        graph->nodes[block].has_edges = edge != first_edge;
    }
    graph->edge_ends[block + 1] = (uint32_t)graph->edge_count;
}

/* Reads and links the small blocks from `first` on that lie close together. Returns the next block. */
static uint32_t link_window(struct mp_graph *graph, uint32_t first)
{
    const struct mp_block_index *index = &graph->index;
    struct mp_span window = words_of(&index->blocks[first]);
    uint32_t end = first + 1;
    for (; end < index->count && !is_large(graph, end); end++) {
        struct mp_span next = words_of(&index->blocks[end]);
        /* Blocks overlap only if a free was not seen. */
        if (next.start < window.end || !joins(window, next))
            break;
        window.end = next.end;
    }
    mp_remote_read(&graph->layout->remote, window.start, graph->buffer, window.end - window.start);

    /* Until a block is linked, its edge_ends says where its targets end. */
    uint64_t *targets_end = graph->targets;
    for (uint32_t block = first; block < end; block++) {
        struct mp_span span = words_of(&index->blocks[block]);
        targets_end = mp_block_index_sift(index, graph->buffer + (span.start - window.start) / WORD_BYTES,
                                          (span.end - span.start) / WORD_BYTES, targets_end);
        graph->edge_ends[block + 1] = (uint32_t)(targets_end - graph->targets);
    }
    size_t target_count = (size_t)(targets_end - graph->targets);
    mp_block_index_find_all(index, graph->targets, target_count);
    if (graph->edge_count + target_count > graph->edge_capacity) {
        graph->edge_capacity = 2 * (graph->edge_count + target_count);
        graph->edges = g_renew(uint32_t, graph->edges, graph->edge_capacity);
    }
    for (uint32_t block = first, start = 0; block < end; block++) {
        uint32_t stop = graph->edge_ends[block + 1];
        link_block(graph, block, graph->targets + start, graph->targets + stop);
        start = stop;
    }
    return end;
}

/* Following pointers one read at a time would cost a system call for each node of a list. */
static void link_small_blocks(struct mp_graph *graph)
{
    graph->edge_ends = g_new0(uint32_t, graph->index.count + (size_t)1);
    for (uint32_t block = 0; block < graph->index.count && !is_settled(graph);) {
        if (is_large(graph, block) || graph->edge_count >= MAX_EDGES)
            leave_unread(graph, block++);
        else
            block = link_window(graph, block);
    }
}

/* Breadth first, so that the edges of the next few blocks can be fetched ahead. */
static void follow_edges(struct mp_graph *graph)
{
    for (; graph->queue_start != graph->queue_end && graph->unreached; graph->queue_start++) {
        const uint32_t *next = graph->queue + graph->queue_start;
        if (graph->queue_end - graph->queue_start > 2 * PREFETCH_BLOCKS) {
            __builtin_prefetch(&graph->edge_ends[next[2 * (size_t)PREFETCH_BLOCKS]]);
            __builtin_prefetch(&graph->edges[graph->edge_ends[next[PREFETCH_BLOCKS]]]);
        }
        for (uint32_t edge = graph->edge_ends[*next]; edge < graph->edge_ends[*next + 1]; edge++)
            reach(graph, graph->edges[edge]);
    }
    graph->queue_start = graph->queue_end = 0;
}

static uint32_t pop(GArray *blocks)
{
    uint32_t block = g_array_index(blocks, uint32_t, blocks->len - 1);
    g_array_set_size(blocks, blocks->len - 1);
    return block;
}

void mp_graph_follow(struct mp_graph *graph)
{
    if (!graph->edge_ends)
        link_small_blocks(graph);
    for (follow_edges(graph); graph->to_read->len && !is_settled(graph); follow_edges(graph))
        reach_from(graph, words_of(&graph->index.blocks[pop(graph->to_read)]));
}

void mp_graph_classify(struct mp_graph *graph)
{
    graph->marking = MP_LEAK_INDIRECT;
    for (uint32_t block = 0; block < graph->index.count && graph->unreached > 1; block++) {
        if (graph->nodes[block].kind == MP_LEAK_LOST) {
            graph->leader = block;
            visit_later(graph, block);
            mp_graph_follow(graph);
        }
    }
}
