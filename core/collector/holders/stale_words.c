/* The containers are known by the pattern of their pointers, so this needs no debug information. */
#include "core/collector/holders/stale_words.h"

#include <string.h>

enum { WORD = sizeof(uint64_t), WINDOW_BYTES = 4096 };

struct vector_words {
    uint64_t begin, end, limit;
};

/* libstdc++'s: a table of pieces, and where the elements begin and end. */
struct deque_words {
    uint64_t table, table_length;
    struct {
        uint64_t at, piece, piece_end, table_entry;
    } begin, end;
};

struct word_search {
    const struct mp_heap_graph *graph;
    struct mp_remote *remote;
    uint8_t *stale_edges;
    uint64_t window_start;
    uint8_t window[WINDOW_BYTES]; /* containers come in order of address, and often close together */
};

/* Pointers that lie near each other. */
struct pointer_run {
    const uint32_t *targets, *offsets;
    uint32_t count;
    uint64_t start;
    struct mp_root_edge *roots; /* NULL in a block */
};

uint32_t mp_heap_graph_block_at(const struct mp_heap_graph *graph, uint64_t address)
{
    uint32_t low = 0;
    for (uint32_t high = graph->block_count; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        if (graph->blocks[middle].key <= address)
            low = middle + 1;
        else
            high = middle;
    }
    const struct mp_slot *slot = low ? &graph->blocks[low - 1] : NULL;
    return slot && address - slot->key < mp_block_size(&slot->block) ? low - 1 : graph->block_count;
}

static void read_words(struct word_search *search, uint64_t address, void *words, size_t size_bytes)
{
    if (address - search->window_start > WINDOW_BYTES - size_bytes) {
        search->window_start = address;
        mp_remote_read(search->remote, address, search->window, WINDOW_BYTES);
    }
    memcpy(words, search->window + (address - search->window_start), size_bytes);
}

static struct mp_span span_of(const struct word_search *search, uint32_t block)
{
    const struct mp_slot *slot = &search->graph->blocks[block];
    return (struct mp_span){slot->key, slot->key + mp_block_size(&slot->block)};
}

static void mark_outside(const struct word_search *search, uint32_t block, struct mp_span used)
{
    const struct mp_heap_graph *graph = search->graph;
    for (uint32_t edge = graph->edge_ends[block]; edge < graph->edge_ends[block + 1]; edge++) {
        uint64_t address = graph->blocks[block].key + (graph->offsets[edge] & MP_EDGE_MAX_OFFSET);
        if (address < used.start || address >= used.end)
            mp_bit_set(search->stale_edges, edge);
    }
}

static void try_vector(struct word_search *search, uint64_t address, uint32_t block)
{
    if (search->graph->edge_ends[block] == search->graph->edge_ends[block + 1])
        return;
    struct vector_words vector;
    read_words(search, address, &vector, sizeof vector);
    if (vector.limit == span_of(search, block).end)
        mark_outside(search, block, (struct mp_span){vector.begin, vector.end});
}

static bool try_deque(struct word_search *search, uint64_t address, uint32_t table, uint32_t first_piece)
{
    struct deque_words deque;
    read_words(search, address, &deque, sizeof deque);
    uint32_t last_piece = mp_heap_graph_block_at(search->graph, deque.end.piece);
    if (deque.table + deque.table_length * WORD != span_of(search, table).end ||
        deque.begin.piece_end != span_of(search, first_piece).end ||
        last_piece == search->graph->block_count || deque.end.piece_end != span_of(search, last_piece).end)
        return false;
    mark_outside(search, table, (struct mp_span){deque.begin.table_entry, deque.end.table_entry + WORD});
    mark_outside(search, first_piece, (struct mp_span){deque.begin.at, deque.begin.piece_end});
    mark_outside(search, last_piece, (struct mp_span){deque.end.piece, deque.end.at});
    return true;
}

/* Several pointers to a buffer, and then its end; or one pointer, and then the end twice, as in a full
 * vector. */
static void try_end(const struct word_search *search, struct pointer_run run, uint32_t at)
{
    uint32_t block = run.targets[at];
    bool comes_twice =
        at + 1 < run.count && run.targets[at + 1] == block && run.offsets[at + 1] == run.offsets[at] + WORD;
    if ((!comes_twice && (at < 2 || block - run.targets[at - 2] > 1)) ||
        span_of(search, block - 1).end != span_of(search, block).start)
        return;
    for (uint32_t i = at; i <= at + comes_twice; i++) {
        if (run.roots)
            run.roots[i].is_stale = true;
        else
            mp_bit_set(search->stale_edges, (uint32_t)(run.targets + i - search->graph->targets));
    }
}

MP_INLINE void search_run(struct word_search *search, struct pointer_run run)
{
    const uint32_t *targets = run.targets, *offsets = run.offsets;
    for (uint32_t i = 0; i + 1 < run.count; i++) {
        /* An interior pointer begins neither, and its flag spoils the distance. */
        uint32_t offset = offsets[i], distance = (offsets[i + 1] & MP_EDGE_MAX_OFFSET) - offset;
        if (targets[i + 1] == targets[i] + 1 && offsets[i + 1] == (offset & MP_EDGE_MAX_OFFSET) + WORD)
            try_end(search, run, i + 1);
        if (distance == WORD && targets[i + 1] == targets[i]) {
            try_vector(search, run.start + offset, targets[i]);
        } else if (distance == 2 * WORD && run.count - i > 4 && targets[i + 1] == targets[i + 2] &&
                   (targets[i + 3] == targets[i] || targets[i + 4] == targets[i]) &&
                   try_deque(search, run.start + offset, targets[i], targets[i + 1])) {
            while (i + 1 < run.count &&
                   (offsets[i + 1] & MP_EDGE_MAX_OFFSET) - offset < sizeof(struct deque_words))
                i++;
        }
    }
}

static void search_roots(struct word_search *search, const GArray *roots)
{
    g_autofree uint32_t *targets = g_new(uint32_t, roots->len), *offsets = g_new(uint32_t, roots->len);
    struct mp_root_edge *all = (struct mp_root_edge *)roots->data;
    for (guint first = 0, end; first < roots->len; first = end) {
        uint64_t start = all[first].address;
        for (end = first; end < roots->len && all[end].address - start < MP_EDGE_MAX_OFFSET; end++) {
            targets[end - first] = all[end].block;
            offsets[end - first] =
                (uint32_t)(all[end].address - start) | (all[end].is_interior ? MP_EDGE_INTERIOR : 0);
        }
        search_run(search, (struct pointer_run){targets, offsets, end - first, start, all + first});
    }
}

uint8_t *mp_stale_words_find(const struct mp_heap_graph *graph, struct mp_remote *remote)
{
    struct word_search search = {graph, remote,
                                 .stale_edges = mp_bits_new(graph->edge_ends[graph->block_count])};
    search_roots(&search, graph->roots);
    for (uint32_t block = 0; block < graph->block_count; block++) {
        uint32_t first = graph->edge_ends[block], count = graph->edge_ends[block + 1] - first;
        if (count > 1)
            search_run(&search, (struct pointer_run){graph->targets + first, graph->offsets + first, count,
                                                     graph->blocks[block].key, NULL});
    }
    return search.stale_edges;
}
