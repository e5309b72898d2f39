#include "core/collector/scan/graph.h"

#include <errno.h>

#include "core/collector/scan/spans.h"

enum {
    WORD_BYTES = sizeof(uint64_t),
    LARGE_BYTES = 16 << 10,   /* such a block is worth a read of its own, and only if that can matter */
    SKIPPED_GAP_BYTES = 4096, /* a longer gap costs more to read than a system call */
    SPARSE_BYTES = 16 << 10,  /* from here it pays to ask which pages are used */
    HELPED_BYTES = 1 << 20,   /* a search that has read so much gets more threads */
    TABLE_BYTES_A_BLOCK = 16,
    PREFETCH_BLOCKS = 8,
    OBSERVED_BYTES = 256, /* of a large block */
    MAX_EDGES = 1 << 30,
};

static void link_blocks(struct mp_graph *graph);
static mp_pipeline_step read_piece, finish_piece;

void mp_graph_init(struct mp_graph *graph, const struct mp_scan_job *job, const struct mp_block_index *index,
                   const GArray *dead, struct mp_heap_graph *kept)
{
    *graph = (struct mp_graph){
        .job = job,
        .index = index,
        .dead = dead,
        .nodes = g_new0(struct mp_node, index->count),
        .unreached = index->count,
        .late_edges = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref),
        .queue = g_new(uint32_t, index->count),
        .to_read = g_array_new(false, false, sizeof(uint32_t)),
        .pipeline = mp_pipeline_new(read_piece, finish_piece, graph, HELPED_BYTES),
        .kept = kept,
        .source = MP_NO_BLOCK,
    };
    if (kept)
        link_blocks(graph);
}

void mp_graph_destroy(struct mp_graph *graph)
{
    mp_pipeline_free(graph->pipeline);
    g_free(graph->nodes);
    g_free(graph->edges);
    g_free(graph->edge_ends);
    g_hash_table_unref(graph->late_edges);
    g_free(graph->queue);
    g_array_unref(graph->to_read);
    g_free(graph->offsets);
    for (size_t i = 0; i < G_N_ELEMENTS(graph->pieces); i++)
        mp_batch_destroy(&graph->pieces[i].batch);
}

void mp_graph_give_edges(struct mp_graph *graph)
{
    graph->kept->edge_ends = g_steal_pointer(&graph->edge_ends);
    graph->kept->targets = g_steal_pointer(&graph->edges);
    graph->kept->offsets = g_steal_pointer(&graph->offsets);
}

static void reserve_edges(struct mp_graph *graph, size_t count)
{
    if (graph->edge_count + count < graph->edge_capacity)
        return;
    /* Room that is never used costs nothing, and a move would cost twice the size. */
    graph->edge_capacity =
        MAX(2 * (graph->edge_count + count), graph->kept ? 4 * (size_t)graph->index->count : 0) | 1;
    graph->edges = g_renew(uint32_t, graph->edges, graph->edge_capacity);
    if (graph->kept)
        graph->offsets = g_renew(uint32_t, graph->offsets, graph->edge_capacity);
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
    if (block == MP_NO_BLOCK || graph->nodes[block].is_reached)
        return;
    graph->nodes[block].is_reached = true;
    graph->unreached--;
    visit_later(graph, block);
}

/* Keeps the batch's targets from `first` up to `end` as edges of a block. */
static void keep_edges(struct mp_graph *graph, uint32_t block, const struct mp_batch *batch, size_t first,
                       size_t end)
{
    uint64_t base = batch->span.start - graph->index->blocks[block].key;
    for (size_t i = first; i < end; i++) {
        uint32_t target = (uint32_t)batch->targets[i];
        if (target == MP_NO_BLOCK || target == block)
            continue;
        if (MP_UNLIKELY(graph->edge_count == UINT32_MAX)) {
            graph->job->layout->remote.error = E2BIG;
            return;
        }
        uint32_t offset = (uint32_t)MIN(base + batch->places[i], MP_EDGE_MAX_OFFSET);
        graph->offsets[graph->edge_count] = offset | (mp_batch_is_interior(batch, i) ? MP_EDGE_INTERIOR : 0);
        graph->edges[graph->edge_count++] = target;
        graph->nodes[block].has_edges = true;
    }
}

static void keep_roots(struct mp_graph *graph, const struct mp_batch *batch, struct mp_root_edge root)
{
    for (size_t i = 0; i < batch->target_count; i++) {
        root.block = (uint32_t)batch->targets[i];
        if (root.block == MP_NO_BLOCK || (graph->is_last_resort && graph->nodes[root.block].is_reached))
            continue;
        root.address = batch->span.start ? batch->span.start + batch->places[i] : 0;
        root.is_interior = mp_batch_is_interior(batch, i);
        g_array_append_val(graph->kept->roots, root);
        reach(graph, root.block);
    }
}

static void reach_targets(struct mp_graph *graph, const struct mp_batch *batch)
{
    uint32_t previous = MP_NO_BLOCK;
    for (const uint64_t *target = batch->targets, *end = target + batch->target_count; target != end;
         target++) {
        uint32_t block = (uint32_t)*target;
        if (!graph->collected)
            reach(graph, block);
        else if (block != MP_NO_BLOCK && block != previous && !graph->nodes[block].is_reached)
            g_array_append_val(graph->collected, block);
        previous = block;
    }
}

static void link_block(struct mp_graph *graph, uint32_t block, const uint64_t *target, const uint64_t *end)
{
    if (graph->nodes[block].is_reached) {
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
}

static void show_block(const struct mp_graph *graph, uint32_t block, const struct mp_batch *batch)
{
    const struct mp_scan_job *job = graph->job;
    struct mp_span contents = mp_block_contents(&graph->index->blocks[block]);
    if (job->observer)
        job->observer(job->observer_context, block, &graph->index->blocks[block],
                      (const char *)batch->words + (contents.start - batch->span.start),
                      MIN(contents.end, batch->span.end) - contents.start);
}

static void link_small_blocks(struct mp_graph *graph, uint32_t first, const struct mp_batch *batch)
{
    reserve_edges(graph, batch->target_count);
    const uint32_t *end = (const uint32_t *)batch->target_ends->data;
    for (uint32_t block = first, start = 0; block < first + batch->block_count; block++, start = *end++) {
        if (MP_UNLIKELY(graph->kept)) {
            show_block(graph, block, batch);
            keep_edges(graph, block, batch, start, *end);
        } else {
            link_block(graph, block, batch->targets + start, batch->targets + *end);
        }
        graph->edge_ends[block + 1] = (uint32_t)graph->edge_count;
    }
}

static void read_piece(void *context, unsigned slot)
{
    struct mp_graph *graph = context;
    struct mp_graph_piece *piece = &graph->pieces[slot];
    if (piece->kind == MP_PIECE_WORDS)
        mp_batch_take_words(&piece->batch, graph->index);
    else if (piece->kind != MP_PIECE_UNREAD)
        mp_batch_read(&piece->batch, graph->index);
}

static void finish_piece(void *context, unsigned slot)
{
    struct mp_graph *graph = context;
    const struct mp_graph_piece *piece = &graph->pieces[slot];
    const struct mp_batch *batch = &piece->batch;
    uint32_t block = piece->block;
    if (graph->observer && batch->span.start)
        graph->observer(graph->observer_context, batch->span.start, batch->words,
                        (batch->span.end - batch->span.start) / WORD_BYTES);
    switch (piece->kind) {
    case MP_PIECE_WORDS:
    case MP_PIECE_ROOTS:
        if (graph->kept)
            keep_roots(graph, batch, piece->root);
        else
            reach_targets(graph, batch);
        return;
    case MP_PIECE_SMALL_BLOCKS:
        link_small_blocks(graph, block, batch);
        return;
    case MP_PIECE_HEAD:
        show_block(graph, block, batch);
        break;
    case MP_PIECE_BODY:
        reserve_edges(graph, batch->target_count);
        keep_edges(graph, block, batch, 0, batch->target_count);
        break;
    case MP_PIECE_UNREAD:
        graph->nodes[block].is_unread = true;
        if (graph->nodes[block].is_reached)
            visit_later(graph, block);
    }
    graph->edge_ends[block + 1] = (uint32_t)graph->edge_count;
}

/* Describes the next piece, and returns its batch for add_piece. */
static struct mp_batch *begin_piece(struct mp_graph *graph, enum mp_piece_kind kind, uint32_t block,
                                    struct mp_span span)
{
    struct mp_graph_piece *piece = &graph->pieces[mp_pipeline_slot(graph->pipeline)];
    mp_batch_init(&piece->batch, graph->kept != NULL);
    piece->kind = kind;
    piece->block = block;
    piece->root = graph->root;
    piece->batch.span = span;
    piece->batch.block_count = 0;
    return &piece->batch;
}

static void add_piece(struct mp_graph *graph, const struct mp_batch *batch)
{
    mp_pipeline_add(graph->pipeline, batch->span.end - batch->span.start);
}

void mp_graph_add_root_words(struct mp_graph *graph, const uint64_t *words, size_t count)
{
    for (size_t done = 0; done < count; done += MP_BATCH_BYTES / WORD_BYTES) {
        size_t size_bytes = MIN((count - done) * WORD_BYTES, (size_t)MP_BATCH_BYTES);
        struct mp_batch *batch =
            begin_piece(graph, MP_PIECE_WORDS, MP_NO_BLOCK, (struct mp_span){0, size_bytes});
        memcpy(batch->words, words + done, size_bytes);
        add_piece(graph, batch);
    }
}

bool mp_graph_is_settled(const struct mp_graph *graph)
{
    return (!graph->unreached && !graph->observer && (!graph->kept || graph->is_last_resort)) ||
           graph->job->layout->remote.error;
}

static void reach_from_all(struct mp_graph *graph, struct mp_span span)
{
    enum mp_piece_kind kind = graph->source == MP_NO_BLOCK ? MP_PIECE_ROOTS : MP_PIECE_BODY;
    /* Reads overlap, for a pointer that lies across two. */
    for (uint64_t at = span.start; at + WORD_BYTES <= span.end && !mp_graph_is_settled(graph);
         at += MP_BATCH_BYTES) {
        struct mp_span part = {at, MIN(span.end, at + MP_BATCH_BYTES + WORD_BYTES - 1)};
        add_piece(graph, begin_piece(graph, kind, graph->source, part));
    }
}

static void reach_from_used_pages(struct mp_graph *graph, struct mp_span span)
{
    span.start = mp_first_whole_word(span.start);
    if (span.end <= span.start + SPARSE_BYTES || mp_graph_is_settled(graph)) {
        reach_from_all(graph, span);
        return;
    }
    mp_layout *layout = graph->job->layout;
    g_autoptr(GArray) parts = mp_spans_new();
    const struct mp_mapping *mapping;
    for (struct mp_span part; (mapping = mp_layout_take_readable(layout, &span, &part));) {
        if (mapping->shared && graph->job->shared_pages)
            mp_spans_add_overlaps(parts, graph->job->shared_pages, part);
        else
            mp_remote_find_pages(&layout->remote, part, graph->job->pages, parts);
    }
    for (guint i = 0; i < parts->len; i++)
        reach_from_all(graph, mp_spans_at(parts, i));
}

static void reach_from(struct mp_graph *graph, struct mp_span span)
{
    for (struct mp_span part; mp_spans_take_outside(graph->dead, &span, &part);)
        reach_from_used_pages(graph, part);
}

void mp_graph_add_root_span(struct mp_graph *graph, struct mp_span span)
{
    const struct mp_block_index *index = graph->index;
    uint32_t block = mp_block_index_after(index, 0, index->count, span.start);
    if (block > 0)
        span.start = MAX(span.start, mp_block_end(&index->blocks[block - 1]));
    for (; block < index->count && index->blocks[block].key < span.end; block++) {
        reach_from(graph, (struct mp_span){span.start, index->blocks[block].key});
        span.start = mp_block_end(&index->blocks[block]);
    }
    reach_from(graph, span);
}

/* Whether one read should go on to take in `next`. Blocks overlap only if a free was not seen. */
static bool joins(struct mp_span read, struct mp_span next)
{
    return next.start - read.end <= SKIPPED_GAP_BYTES && next.end - read.start <= MP_BATCH_BYTES;
}

static bool is_large(struct mp_span span)
{
    return span.end - span.start >= LARGE_BYTES;
}

static void add_blocks(struct mp_graph *graph, struct mp_batch *batch, const struct mp_slot *first,
                       const struct mp_slot *end)
{
    batch->blocks = first;
    batch->block_count = (uint32_t)(end - first);
    add_piece(graph, batch);
}

void mp_graph_add_root_blocks(struct mp_graph *graph, const struct mp_slot *blocks, size_t count,
                              const GArray *pages)
{
    for (const struct mp_slot *slot = blocks, *end = blocks + count;
         slot != end && !mp_graph_is_settled(graph);) {
        const struct mp_slot *first = slot++;
        struct mp_span read = mp_block_contents(first);
        if (pages && !mp_address_set_bytes_in(pages, read))
            continue;
        if (is_large(read)) {
            mp_graph_add_root_span(graph, read);
            continue;
        }
        for (; slot != end; slot++) {
            struct mp_span next = mp_block_contents(slot);
            if (is_large(next) || !joins(read, next) || (pages && !mp_address_set_bytes_in(pages, next)))
                break;
            read.end = next.end;
        }
        add_blocks(graph, begin_piece(graph, MP_PIECE_ROOTS, MP_NO_BLOCK, read), first, slot);
    }
}

static void link_large_block(struct mp_graph *graph, uint32_t block)
{
    struct mp_span contents = mp_block_contents(&graph->index->blocks[block]);
    struct mp_span head = {contents.start, MIN(contents.end, contents.start + OBSERVED_BYTES)};
    add_piece(graph, begin_piece(graph, MP_PIECE_HEAD, block, head));
    graph->source = block;
    reach_from(graph, contents);
    graph->source = MP_NO_BLOCK;
}

/*
 * Reads and links the small blocks from `first` on that lie close together, up to the address `limit`.
 * Returns the next block.
 */
static uint32_t link_batch(struct mp_graph *graph, uint32_t first, uint64_t limit)
{
    const struct mp_block_index *index = graph->index;
    struct mp_span read = mp_block_contents(&index->blocks[first]);
    uint32_t end = first + 1;
    for (; end < index->count; end++) {
        struct mp_span next = mp_block_contents(&index->blocks[end]);
        if (is_large(next) || next.end > limit || !joins(read, next))
            break;
        read.end = next.end;
    }
    add_blocks(graph, begin_piece(graph, MP_PIECE_SMALL_BLOCKS, first, read), index->blocks + first,
               index->blocks + end);
    return end;
}

/* Following pointers one read at a time would cost a system call for each node of a list. */
static void link_blocks(struct mp_graph *graph)
{
    const struct mp_block_index *index = graph->index;
    graph->edge_ends = g_new0(uint32_t, index->count + (size_t)1);
    for (uint32_t block = 0; block < index->count && !mp_graph_is_settled(graph);) {
        struct mp_span contents = mp_block_contents(&index->blocks[block]);
        guint next_dead = mp_spans_search(graph->dead, contents.start);
        uint64_t limit =
            next_dead < graph->dead->len ? mp_spans_at(graph->dead, next_dead).start : UINT64_MAX;
        if (!is_large(contents) && contents.end <= limit && graph->edge_count < MAX_EDGES)
            block = link_batch(graph, block, limit);
        else if (graph->kept)
            link_large_block(graph, block++);
        else
            add_piece(graph, begin_piece(graph, MP_PIECE_UNREAD, block++, (struct mp_span){0}));
    }
    mp_pipeline_finish_all(graph->pipeline);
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

/*
 * Following a list costs a cache miss for each node. A hash table's buckets or an index lead into it
 * everywhere at once, so large blocks are read first, as long as that costs less than those misses could.
 */
static void read_tables(struct mp_graph *graph)
{
    uint64_t room_bytes = (uint64_t)graph->unreached * TABLE_BYTES_A_BLOCK;
    for (guint i = graph->to_read->len; i-- > 0;) {
        struct mp_span contents =
            mp_block_contents(&graph->index->blocks[g_array_index(graph->to_read, uint32_t, i)]);
        if (contents.end - contents.start > room_bytes)
            continue;
        room_bytes -= contents.end - contents.start;
        g_array_remove_index_fast(graph->to_read, i);
        reach_from(graph, contents);
    }
}

void mp_graph_follow(struct mp_graph *graph)
{
    mp_pipeline_finish_all(graph->pipeline);
    if (!graph->edge_ends)
        link_blocks(graph);
    read_tables(graph);
    mp_pipeline_finish_all(graph->pipeline);
    do {
        for (follow_edges(graph); graph->to_read->len && !mp_graph_is_settled(graph); follow_edges(graph))
            reach_from(graph, mp_block_contents(&graph->index->blocks[pop(graph->to_read)]));
        mp_pipeline_finish_all(graph->pipeline);
    } while (graph->queue_end || (graph->to_read->len && !mp_graph_is_settled(graph)));
}

void mp_graph_read_unreached(struct mp_graph *graph)
{
    for (uint32_t block = 0; block < graph->index->count && graph->unreached > 1; block++) {
        struct mp_node *node = &graph->nodes[block];
        if (node->is_reached || !node->is_unread)
            continue;
        graph->collected = g_array_new(false, false, sizeof(uint32_t));
        reach_from(graph, mp_block_contents(&graph->index->blocks[block]));
        mp_pipeline_finish_all(graph->pipeline);
        node->has_edges = graph->collected->len > 0;
        g_hash_table_insert(graph->late_edges, GUINT_TO_POINTER(block), g_steal_pointer(&graph->collected));
    }
}
