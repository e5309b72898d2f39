#include "core/collector/scan/graph.h"

#include <errno.h>

#include "core/collector/scan/spans.h"

enum {
    WORD_BYTES = sizeof(uint64_t),
    BUFFER_BYTES = 128 << 10,
    BUFFER_WORDS = BUFFER_BYTES / WORD_BYTES,
    MAX_UNALIGNED = BUFFER_BYTES / 3 + WORD_BYTES,
    LARGE_BYTES = 16 << 10,   /* such a block is worth a read of its own, and only if that can matter */
    SKIPPED_GAP_BYTES = 4096, /* a longer gap costs more to read than a system call */
    SPARSE_BYTES = 16 << 10,  /* from here it pays to ask which pages are used */
    TABLE_BYTES_A_BLOCK = 16,
    PREFETCH_BLOCKS = 8,
    OBSERVED_BYTES = 256, /* of a large block */
    MAX_EDGES = 1 << 30,
};

static void link_blocks(struct mp_graph *graph);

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
        .buffer = g_malloc(BUFFER_BYTES + WORD_BYTES + MP_SEARCH_PADDING_BYTES),
        .targets = g_new(uint64_t, BUFFER_WORDS + MAX_UNALIGNED),
        .unaligned = g_new(uint32_t, MAX_UNALIGNED),
        .kept = kept,
        .places = kept ? g_new(uint32_t, BUFFER_WORDS + MAX_UNALIGNED) : NULL,
        .source = MP_NO_BLOCK,
    };
    if (kept)
        link_blocks(graph);
}

void mp_graph_destroy(struct mp_graph *graph)
{
    g_free(graph->nodes);
    g_free(graph->edges);
    g_free(graph->edge_ends);
    g_hash_table_unref(graph->late_edges);
    g_free(graph->queue);
    g_array_unref(graph->to_read);
    g_free(graph->buffer);
    g_free(graph->targets);
    g_free(graph->unaligned);
    g_free(graph->offsets);
    g_free(graph->places);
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

static uint64_t align_up(uint64_t address)
{
    return (address + WORD_BYTES - 1) & -(uint64_t)WORD_BYTES;
}

/* A block from its first whole word on. */
static struct mp_span contents_of(const struct mp_slot *slot)
{
    uint64_t start = align_up(slot->key);
    return (struct mp_span){start, MAX(start, slot->key + mp_block_size(&slot->block))};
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

static bool is_interior(const struct mp_graph *graph, size_t target)
{
    uint64_t word = mp_unaligned_word(graph->buffer, graph->places[target]);
    return (word & graph->index->address_mask) != graph->index->blocks[graph->targets[target]].key;
}

/* Keeps the `targets` from `first` up to `end` as the edges of a block. The buffer begins at `address`. */
static void keep_edges(struct mp_graph *graph, uint32_t block, uint64_t address, size_t first, size_t end)
{
    uint64_t start = graph->index->blocks[block].key;
    for (size_t i = first; i < end; i++) {
        uint32_t target = (uint32_t)graph->targets[i];
        if (target == MP_NO_BLOCK || target == block)
            continue;
        if (MP_UNLIKELY(graph->edge_count == UINT32_MAX)) {
            graph->job->layout->remote.error = E2BIG;
            return;
        }
        uint32_t offset = (uint32_t)MIN(address + graph->places[i] - start, MP_EDGE_MAX_OFFSET);
        graph->offsets[graph->edge_count] = offset | (is_interior(graph, i) ? MP_EDGE_INTERIOR : 0);
        graph->edges[graph->edge_count++] = target;
        graph->nodes[block].has_edges = true;
    }
}

static void keep_roots(struct mp_graph *graph, uint64_t address, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct mp_root_edge root = graph->root;
        root.block = (uint32_t)graph->targets[i];
        if (root.block == MP_NO_BLOCK || (graph->is_last_resort && graph->nodes[root.block].is_reached))
            continue;
        root.address = address ? address + graph->places[i] : 0;
        root.is_interior = is_interior(graph, i);
        g_array_append_val(graph->kept->roots, root);
        reach(graph, root.block);
    }
}

/* Takes the words in `targets`, up to `end`. The buffer begins at `address`, or that is 0. */
static void reach_targets(struct mp_graph *graph, uint64_t address, const uint64_t *end)
{
    size_t count = (size_t)(end - graph->targets);
    mp_block_index_find_all(graph->index, graph->targets, count);
    if (graph->source != MP_NO_BLOCK) {
        reserve_edges(graph, count);
        keep_edges(graph, graph->source, address, 0, count);
        return;
    }
    if (graph->kept) {
        keep_roots(graph, address, count);
        return;
    }
    uint32_t previous = MP_NO_BLOCK;
    for (const uint64_t *target = graph->targets; target != end; target++) {
        uint32_t block = (uint32_t)*target;
        if (!graph->collected)
            reach(graph, block);
        else if (block != MP_NO_BLOCK && block != previous && !graph->nodes[block].is_reached)
            g_array_append_val(graph->collected, block);
        previous = block;
    }
}

/* Copies what may be pointers among those words of the buffer, and returns the end of the copies. */
MP_INLINE uint64_t *sift_words(const struct mp_graph *graph, size_t first, size_t count, uint64_t *copies)
{
    const uint64_t *words = graph->buffer + first;
    if (MP_LIKELY(!graph->kept))
        return count < MP_FEW_WORDS ? mp_block_index_sift_few(graph->index, words, count, copies)
                                    : mp_block_index_sift(graph->index, words, count, copies);
    size_t next = (size_t)(copies - graph->targets);
    for (size_t i = 0; i < count; i++) {
        graph->targets[next] = words[i];
        graph->places[next] = (uint32_t)((first + i) * WORD_BYTES);
        next += mp_block_index_may_point(graph->index, words[i]) & (words[i] != 0);
    }
    return graph->targets + next;
}

void mp_graph_add_root_words(struct mp_graph *graph, const uint64_t *words, size_t count)
{
    for (size_t done = 0; done < count; done += BUFFER_WORDS) {
        size_t part = MIN(count - done, (size_t)BUFFER_WORDS);
        memcpy(graph->buffer, words + done, part * WORD_BYTES);
        reach_targets(graph, 0, sift_words(graph, 0, part, graph->targets));
    }
}

bool mp_graph_is_settled(const struct mp_graph *graph)
{
    return (!graph->unreached && !graph->observer && (!graph->kept || graph->is_last_resort)) ||
           graph->job->layout->remote.error;
}

/* What is in the buffer. */
struct batch {
    struct mp_span span;
    const uint32_t *unaligned, *unaligned_end; /* the offsets that have not been sifted yet */
};

static struct batch read_batch(struct mp_graph *graph, struct mp_span span)
{
    size_t size_bytes = span.end - span.start;
    uint8_t *bytes = (uint8_t *)graph->buffer;
    mp_remote_read(&graph->job->layout->remote, span.start, bytes, size_bytes);
    memset(bytes + size_bytes, 0, MP_SEARCH_PADDING_BYTES);
    if (graph->observer)
        graph->observer(graph->observer_context, span.start, graph->buffer, size_bytes / WORD_BYTES);
    return (struct batch){span, graph->unaligned,
                          mp_block_index_sift_unaligned(graph->index, bytes, size_bytes, graph->unaligned)};
}

/* Copies what may be pointers in a part of the batch, and returns their end. Parts must come in order. */
MP_INLINE uint64_t *sift_part(const struct mp_graph *graph, struct batch *batch, struct mp_span part,
                              uint64_t *copies)
{
    uint64_t start = part.start - batch->span.start, end = part.end - batch->span.start;
    copies = sift_words(graph, start / WORD_BYTES, (end - start) / WORD_BYTES, copies);
    for (; batch->unaligned != batch->unaligned_end && *batch->unaligned + WORD_BYTES <= end;
         batch->unaligned++) {
        if (*batch->unaligned < start)
            continue;
        if (graph->kept)
            graph->places[copies - graph->targets] = *batch->unaligned;
        *copies++ = mp_unaligned_word(graph->buffer, *batch->unaligned);
    }
    return copies;
}

static void reach_from_all(struct mp_graph *graph, struct mp_span span)
{
    /* Reads overlap, for a pointer that lies across two. */
    for (uint64_t at = span.start; at + WORD_BYTES <= span.end && !mp_graph_is_settled(graph);
         at += BUFFER_BYTES) {
        struct batch batch =
            read_batch(graph, (struct mp_span){at, MIN(span.end, at + BUFFER_BYTES + WORD_BYTES - 1)});
        reach_targets(graph, at, sift_part(graph, &batch, batch.span, graph->targets));
    }
}

static void reach_from_used_pages(struct mp_graph *graph, struct mp_span span)
{
    span.start = align_up(span.start);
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
    return next.start - read.end <= SKIPPED_GAP_BYTES && next.end - read.start <= BUFFER_BYTES;
}

static bool is_large(struct mp_span span)
{
    return span.end - span.start >= LARGE_BYTES;
}

void mp_graph_add_root_blocks(struct mp_graph *graph, const struct mp_slot *blocks, size_t count,
                              const GArray *pages)
{
    for (const struct mp_slot *slot = blocks, *end = blocks + count;
         slot != end && !mp_graph_is_settled(graph);) {
        const struct mp_slot *first = slot++;
        struct mp_span read = contents_of(first);
        if (pages && !mp_address_set_bytes_in(pages, read))
            continue;
        if (is_large(read)) {
            mp_graph_add_root_span(graph, read);
            continue;
        }
        for (; slot != end; slot++) {
            struct mp_span next = contents_of(slot);
            if (is_large(next) || !joins(read, next) || (pages && !mp_address_set_bytes_in(pages, next)))
                break;
            read.end = next.end;
        }
        struct batch batch = read_batch(graph, read);
        uint64_t *targets_end = graph->targets;
        for (; first != slot; first++)
            targets_end = sift_part(graph, &batch, contents_of(first), targets_end);
        reach_targets(graph, read.start, targets_end);
    }
}

/* `read` is what the buffer holds. */
static void show_block(const struct mp_graph *graph, uint32_t block, struct mp_span read)
{
    const struct mp_scan_job *job = graph->job;
    struct mp_span contents = contents_of(&graph->index->blocks[block]);
    if (job->observer)
        job->observer(job->observer_context, block, &graph->index->blocks[block],
                      (const char *)graph->buffer + (contents.start - read.start),
                      MIN(contents.end, read.end) - contents.start);
}

static void link_large_block(struct mp_graph *graph, uint32_t block)
{
    struct mp_span contents = contents_of(&graph->index->blocks[block]);
    struct mp_span head = {contents.start, MIN(contents.end, contents.start + OBSERVED_BYTES)};
    show_block(graph, block, read_batch(graph, head).span);
    graph->source = block;
    reach_from(graph, contents);
    graph->source = MP_NO_BLOCK;
    graph->edge_ends[block + 1] = (uint32_t)graph->edge_count;
}

static void leave_unread(struct mp_graph *graph, uint32_t block)
{
    graph->edge_ends[block + 1] = (uint32_t)graph->edge_count;
    graph->nodes[block].is_unread = true;
    if (graph->nodes[block].is_reached)
        visit_later(graph, block);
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

/*
 * Reads and links the small blocks from `first` on that lie close together, up to the address `limit`.
 * Returns the next block.
 */
static uint32_t link_batch(struct mp_graph *graph, uint32_t first, uint64_t limit)
{
    const struct mp_block_index *index = graph->index;
    struct mp_span read = contents_of(&index->blocks[first]);
    uint32_t end = first + 1;
    for (; end < index->count; end++) {
        struct mp_span next = contents_of(&index->blocks[end]);
        if (is_large(next) || next.end > limit || !joins(read, next))
            break;
        read.end = next.end;
    }
    struct batch batch = read_batch(graph, read);

    /* Until a block is linked, its edge_ends says where its targets end. */
    uint64_t *targets_end = graph->targets;
    for (uint32_t block = first; block < end; block++) {
        targets_end = sift_part(graph, &batch, contents_of(&index->blocks[block]), targets_end);
        graph->edge_ends[block + 1] = (uint32_t)(targets_end - graph->targets);
    }
    size_t target_count = (size_t)(targets_end - graph->targets);
    mp_block_index_find_all(index, graph->targets, target_count);
    reserve_edges(graph, target_count);
    for (uint32_t block = first, start = 0; block < end; block++) {
        uint32_t stop = graph->edge_ends[block + 1];
        if (MP_UNLIKELY(graph->kept)) {
            show_block(graph, block, read);
            keep_edges(graph, block, read.start, start, stop);
        } else {
            link_block(graph, block, graph->targets + start, graph->targets + stop);
        }
        graph->edge_ends[block + 1] = (uint32_t)graph->edge_count;
        start = stop;
    }
    return end;
}

/* Following pointers one read at a time would cost a system call for each node of a list. */
static void link_blocks(struct mp_graph *graph)
{
    const struct mp_block_index *index = graph->index;
    graph->edge_ends = g_new0(uint32_t, index->count + (size_t)1);
    for (uint32_t block = 0; block < index->count && !mp_graph_is_settled(graph);) {
        struct mp_span contents = contents_of(&index->blocks[block]);
        guint next_dead = mp_spans_search(graph->dead, contents.start);
        uint64_t limit =
            next_dead < graph->dead->len ? mp_spans_at(graph->dead, next_dead).start : UINT64_MAX;
        if (!is_large(contents) && contents.end <= limit && graph->edge_count < MAX_EDGES)
            block = link_batch(graph, block, limit);
        else if (graph->kept)
            link_large_block(graph, block++);
        else
            leave_unread(graph, block++);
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

/*
 * Following a list costs a cache miss for each node. A hash table's buckets or an index lead into it
 * everywhere at once, so large blocks are read first, as long as that costs less than those misses could.
 */
static void read_tables(struct mp_graph *graph)
{
    uint64_t room_bytes = (uint64_t)graph->unreached * TABLE_BYTES_A_BLOCK;
    for (guint i = graph->to_read->len; i-- > 0;) {
        struct mp_span contents =
            contents_of(&graph->index->blocks[g_array_index(graph->to_read, uint32_t, i)]);
        if (contents.end - contents.start > room_bytes)
            continue;
        room_bytes -= contents.end - contents.start;
        g_array_remove_index_fast(graph->to_read, i);
        reach_from(graph, contents);
    }
}

void mp_graph_follow(struct mp_graph *graph)
{
    if (!graph->edge_ends)
        link_blocks(graph);
    read_tables(graph);
    for (follow_edges(graph); graph->to_read->len && !mp_graph_is_settled(graph); follow_edges(graph))
        reach_from(graph, contents_of(&graph->index->blocks[pop(graph->to_read)]));
}

void mp_graph_read_unreached(struct mp_graph *graph)
{
    for (uint32_t block = 0; block < graph->index->count && graph->unreached > 1; block++) {
        struct mp_node *node = &graph->nodes[block];
        if (node->is_reached || !node->is_unread)
            continue;
        graph->collected = g_array_new(false, false, sizeof(uint32_t));
        reach_from(graph, contents_of(&graph->index->blocks[block]));
        node->has_edges = graph->collected->len > 0;
        g_hash_table_insert(graph->late_edges, GUINT_TO_POINTER(block), g_steal_pointer(&graph->collected));
    }
}
