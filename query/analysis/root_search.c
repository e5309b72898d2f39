#include "query/analysis/root_search.h"

#include "query/analysis/snapshot_blocks.h"

static uint32_t add_visit(mp_root_search *search, struct mp_block_visit visit)
{
    if (G_UNLIKELY(search->visit_count == search->capacity)) {
        search->capacity += MIN(search->capacity / 2, UINT32_MAX - search->capacity);
        search->visits = g_renew(struct mp_block_visit, search->visits, search->capacity);
    }
    search->visits[search->visit_count] = visit;
    return search->visit_count++;
}

static void visit_block(mp_root_search *search, uint32_t block, uint32_t from, uint32_t edge, uint32_t root)
{
    search->last_visits[block] =
        add_visit(search, (struct mp_block_visit){block, from, edge, root, search->last_visits[block]});
}

static bool is_new_root(const mp_root_search *search, uint32_t block, uint32_t root)
{
    int count = 0;
    for (uint32_t visit = search->last_visits[block]; visit; visit = search->visits[visit].older, count++)
        if (search->visits[visit].root == root)
            return false;
    /* Numbers must be left for every block's first visit. */
    return count == 0 || (count < MP_ROOTS_OF_BLOCK && search->visit_count < UINT32_MAX / 4);
}

/* In stages, since each load needs the one before. gcc drops such a call unless it is inlined. */
__attribute__((always_inline)) static inline void fetch_ahead(const mp_root_search *search,
                                                              const mp_stored_graph *graph, uint32_t number)
{
    if (search->visit_count - number <= 3 * MP_VISITS_AHEAD)
        return;
    __builtin_prefetch(&graph->edge_starts[search->visits[number + 3 * MP_VISITS_AHEAD].block]);
    uint32_t edge = graph->edge_starts[search->visits[number + 2 * MP_VISITS_AHEAD].block];
    __builtin_prefetch(&graph->targets[edge]);
    __builtin_prefetch(&graph->labels[edge]);
    const uint32_t *edges = &graph->edge_starts[search->visits[number + MP_VISITS_AHEAD].block];
    for (edge = edges[0]; edge < edges[1] && edge - edges[0] < MP_VISITS_AHEAD; edge++)
        __builtin_prefetch(&search->last_visits[graph->targets[edge]]);
}

static void search_from_roots(mp_root_search *search, const mp_stored_graph *graph)
{
    for (uint32_t i = 0; i < graph->root_count; i++) {
        uint32_t label = graph->root_labels[i], root = mp_graph_label_name(label);
        if (!mp_graph_label_is_ignored(label) && is_new_root(search, graph->root_targets[i], root))
            visit_block(search, graph->root_targets[i], 0, 0, root);
    }
    for (uint32_t from = 1; from < search->visit_count; from++) {
        fetch_ahead(search, graph, from);
        struct mp_block_visit visit = search->visits[from];
        for (uint32_t edge = graph->edge_starts[visit.block]; edge < graph->edge_starts[visit.block + 1];
             edge++)
            if (!mp_graph_label_is_ignored(graph->labels[edge]) &&
                is_new_root(search, graph->targets[edge], visit.root))
                visit_block(search, graph->targets[edge], from, edge, visit.root);
    }
}

/* A list's last node points back into the list's owner, which makes no cycle worth the name. */
static bool closes_cycle(const mp_stored_graph *graph, uint32_t block, uint32_t edge)
{
    return *graph->names[mp_graph_label_name(graph->labels[edge])] ||
           graph->sizes[block] == graph->sizes[graph->targets[edge]];
}

/* Nothing outside a lost block's cycle points into it, so no earlier search has taken any of its blocks. */
static void search_from_block(mp_root_search *search, const mp_stored_graph *graph, uint32_t first)
{
    uint32_t start = search->visit_count;
    struct mp_block_visit cycle_end = {0};
    visit_block(search, first, 0, 0, MP_NO_ROOT);
    for (uint32_t from = start; from < search->visit_count; from++) {
        uint32_t block = search->visits[from].block;
        for (uint32_t edge = graph->edge_starts[block]; edge < graph->edge_starts[block + 1]; edge++) {
            if (mp_graph_label_is_ignored(graph->labels[edge]))
                continue;
            if (!search->last_visits[graph->targets[edge]])
                visit_block(search, graph->targets[edge], from, edge, MP_NO_ROOT);
            else if (graph->targets[edge] == first && !cycle_end.from && closes_cycle(graph, block, edge))
                cycle_end = (struct mp_block_visit){first, from, edge, MP_NO_ROOT, 0};
        }
    }
    if (cycle_end.from)
        g_hash_table_insert(search->cycle_ends, GUINT_TO_POINTER(start),
                            GUINT_TO_POINTER(add_visit(search, cycle_end)));
}

mp_root_search *mp_root_search_run(const mp_stored_graph *graph)
{
    mp_root_search *search = g_new(mp_root_search, 1);
    uint32_t capacity = MIN(graph->block_count, UINT32_MAX - 2) + 2;
    *search = (mp_root_search){.visits = g_new0(struct mp_block_visit, capacity),
                               .visit_count = 1,
                               .capacity = capacity,
                               .last_visits = g_new0(uint32_t, graph->block_count),
                               .cycle_ends = g_hash_table_new(NULL, NULL)};
    search_from_roots(search, graph);
    for (uint32_t block = 0; block < graph->block_count; block++)
        if (!search->last_visits[block] && mp_graph_verdict(graph, block).kind == MP_LEAK_LOST)
            search_from_block(search, graph, block);
    for (uint32_t block = 0; block < graph->block_count; block++)
        if (!search->last_visits[block])
            search_from_block(search, graph, block);
    return search;
}

void mp_root_search_free(mp_root_search *search)
{
    g_free(search->visits);
    g_free(search->last_visits);
    g_hash_table_unref(search->cycle_ends);
    g_free(search);
}
