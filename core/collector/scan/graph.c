#include "core/collector/scan/graph.h"

enum {
    WORD_BYTES = sizeof(uint64_t),
    BUFFER_BYTES = 128 << 10,
    LARGE_BYTES = 16 << 10,   /* such a block is worth a read of its own, and only if that can matter */
    SKIPPED_GAP_BYTES = 4096, /* a longer gap costs more to read than a system call */
    SPARSE_BYTES = 16 << 10,  /* from here it pays to ask which pages are used */
    MAX_EDGES = 1 << 30,
};

void mp_graph_init(struct mp_graph *graph, struct mp_blocks *blocks, mp_layout *layout,
                   enum mp_page_choice pages)
{
    _Static_assert(MP_LEAK_LOST == 0, "zeroed kinds must be unreached");
    *graph = (struct mp_graph){.layout = layout,
                               .pages = pages,
                               .marking = MP_LEAK_REACHABLE,
                               .leader = MP_NO_BLOCK,
                               .large_to_visit = g_array_new(false, false, sizeof(uint32_t)),
                               .buffer = g_malloc(BUFFER_BYTES)};
    mp_block_index_init(&graph->index, blocks);
    graph->unreached = graph->index.count;
    graph->kinds = g_malloc0(graph->index.count);
    graph->to_visit = g_new(uint32_t, graph->index.count);
}

void mp_graph_destroy(struct mp_graph *graph)
{
    mp_block_index_destroy(&graph->index);
    g_free(graph->kinds);
    g_free(graph->edges);
    g_free(graph->edge_ends);
    g_free(graph->to_visit);
    g_array_unref(graph->large_to_visit);
    g_free(graph->buffer);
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

static bool has_edges(const struct mp_graph *graph, uint32_t block)
{
    return graph->edge_ends[block] != graph->edge_ends[block + 1];
}

static void visit_later(struct mp_graph *graph, uint32_t block)
{
    if (block < graph->linked_count && has_edges(graph, block))
        graph->to_visit[graph->small_count++] = block;
    else if (is_large(graph, block) || (graph->edge_count >= MAX_EDGES && block >= graph->linked_count))
        g_array_append_val(graph->large_to_visit, block);
}

MP_INLINE void reach(struct mp_graph *graph, uint32_t block)
{
    if (block == MP_NO_BLOCK || graph->kinds[block] != MP_LEAK_LOST || block == graph->leader)
        return;
    graph->kinds[block] = graph->marking;
    graph->unreached--;
    /* An earlier leader has had its turn. */
    if (graph->leader == MP_NO_BLOCK || block > graph->leader)
        visit_later(graph, block);
}

void mp_graph_add_root_words(struct mp_graph *graph, const uint64_t *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        reach(graph, mp_block_index_find(&graph->index, words[i]));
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

static void add_edges(struct mp_graph *graph, uint32_t block, const uint64_t *words, size_t count)
{
    if (graph->edge_count + count > graph->edge_capacity) {
        graph->edge_capacity = 2 * (graph->edge_count + count);
        graph->edges = g_renew(uint32_t, graph->edges, graph->edge_capacity);
    }
    uint32_t previous = block;
    for (size_t i = 0; i < count; i++) {
        uint32_t target = mp_block_index_find(&graph->index, words[i]);
        if (target != MP_NO_BLOCK && target != previous && graph->kinds[target] == MP_LEAK_LOST)
            graph->edges[graph->edge_count++] = previous = target;
    }
}

/* Reads the small blocks from `first` on that lie close together, and returns what it has read. */
static struct mp_span read_window(struct mp_graph *graph, uint32_t first)
{
    struct mp_span window = words_of(&graph->index.blocks[first]);
    for (uint32_t block = first + 1; block < graph->index.count; block++) {
        struct mp_span next = words_of(&graph->index.blocks[block]);
        if (is_large(graph, block) || !joins(window, next))
            break;
        window.end = MAX(window.end, next.end);
    }
    mp_remote_read(&graph->layout->remote, window.start, graph->buffer, window.end - window.start);
    return window;
}

/* Following pointers one read at a time would cost a system call for each node of a list. */
static void link_small_blocks(struct mp_graph *graph)
{
    graph->edge_ends = g_new0(uint32_t, graph->index.count + (size_t)1);
    struct mp_span window = {0};
    uint32_t block = 0;
    for (; block < graph->index.count && graph->edge_count < MAX_EDGES && !is_settled(graph); block++) {
        struct mp_span span = words_of(&graph->index.blocks[block]);
        if (span.start < span.end && !is_large(graph, block)) {
            if (span.end > window.end)
                window = read_window(graph, block);
            const uint64_t *words = graph->buffer + (span.start - window.start) / WORD_BYTES;
            if (graph->kinds[block] == MP_LEAK_REACHABLE)
                mp_graph_add_root_words(graph, words, (span.end - span.start) / WORD_BYTES);
            else
                add_edges(graph, block, words, (span.end - span.start) / WORD_BYTES);
        }
        graph->edge_ends[block + 1] = (uint32_t)graph->edge_count;
        graph->linked_count = block + 1;
    }
    for (; block < graph->index.count && !is_settled(graph); block++)
        if (graph->kinds[block] == MP_LEAK_REACHABLE)
            visit_later(graph, block);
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
    while (!is_settled(graph) && (graph->small_count || graph->large_to_visit->len)) {
        if (graph->small_count) {
            uint32_t block = graph->to_visit[--graph->small_count];
            for (uint32_t edge = graph->edge_ends[block]; edge < graph->edge_ends[block + 1]; edge++)
                reach(graph, graph->edges[edge]);
        } else {
            reach_from(graph, words_of(&graph->index.blocks[pop(graph->large_to_visit)]));
        }
    }
}

void mp_graph_classify(struct mp_graph *graph)
{
    graph->marking = MP_LEAK_INDIRECT;
    for (uint32_t block = 0; block < graph->index.count && graph->unreached > 1; block++) {
        if (graph->kinds[block] == MP_LEAK_LOST) {
            graph->leader = block;
            visit_later(graph, block);
            mp_graph_follow(graph);
        }
    }
}
