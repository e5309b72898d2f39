/*
 * Each block offers a holder to those that it points to, and a block that gets different offers is shared. In
 * the dominators' order all offers come in time, but for those along a cycle. These are hoped to agree, as
 * they do in a tree with pointers to its ends. Where one does not, the next pass knows better.
 */
#include "core/collector/holders/folding.h"

#include <string.h>

enum { MAX_HOPEFUL_PASSES = 3, PREFETCH_NODES = 6, MAX_MOVES = 1 << 18 };

/* Beside a node's holder. The second lasts from pass to pass. */
#define IS_PLACED (UINT32_C(1) << 31)
#define CLOSES_CYCLE (UINT32_C(1) << 30)
#define HOLDER_MASK (CLOSES_CYCLE - 1)

struct holder_search {
    struct mp_folding_input in;
    struct mp_holder_table *table;
    uint32_t *states; /* by node */
    struct mp_table moves;
    GArray *corrections; /* by holder: a better one for its blocks on cycles with several entries, or 0 */
    bool has_lost_hope, is_settled;
};

MP_INLINE uint32_t family_of(const struct holder_search *search, uint32_t node)
{
    return node < search->in.graph->block_count ? mp_shape_of(search->in.shapes, node)->family : UINT32_MAX;
}

static uint32_t add_move(struct holder_search *search, uint64_t key, uint32_t from, uint32_t step,
                         uint32_t family)
{
    if (search->moves.count == MAX_MOVES) {
        mp_table_destroy(&search->moves);
        mp_table_init(&search->moves);
    }
    const struct mp_path_name *name = step == MP_STEP_UNNAMED
                                          ? mp_path_name_at(&search->in.shapes->families, family)
                                          : mp_path_name_at(search->in.steps, step);
    uint32_t to = mp_holder_after_step(search->table, from, *name, family);
    mp_table_fill(&search->moves, mp_table_probe(&search->moves, key), (struct mp_slot){key, .number = to});
    return to;
}

MP_INLINE uint32_t offer(struct holder_search *search, uint32_t from, uint32_t from_family, uint32_t edge)
{
    uint32_t step = mp_label_step(search->in.graph->labels[edge]);
    if (step == MP_STEP_LINK)
        return from;
    uint32_t family = family_of(search, search->in.graph->targets[edge]);
    if (family == from_family)
        return from;
    uint64_t key = (((uint64_t)from << MP_NAME_BITS | step) << MP_NAME_BITS | family) << 2;
    const struct mp_slot *slot = mp_table_probe(&search->moves, key);
    return MP_LIKELY(slot->key) ? (uint32_t)slot->number : add_move(search, key, from, step, family);
}

static uint32_t *correction_of(const struct holder_search *search, uint32_t holder)
{
    if (holder >= search->corrections->len)
        g_array_set_size(search->corrections, search->table->holders->len);
    return &g_array_index(search->corrections, uint32_t, holder);
}

static void check_late_offer(struct holder_search *search, uint32_t holder, uint32_t offered)
{
    uint32_t both = offered == holder ? holder : mp_holder_of_both(search->table, holder, offered);
    if (both == holder)
        return;
    uint32_t earlier = *correction_of(search, holder);
    both = earlier && earlier != both ? mp_holder_of_both(search->table, earlier, both) : both;
    *correction_of(search, holder) = both;
    search->is_settled = false;
}

static uint32_t corrected(const struct holder_search *search, uint32_t holder, uint32_t number)
{
    const struct mp_dominators *tree = search->in.tree;
    uint32_t ceiling = search->states[tree->nodes[tree->dominators[number]]] & HOLDER_MASK;
    for (uint32_t better; !search->has_lost_hope && (better = *correction_of(search, holder));)
        holder = better;
    return !search->has_lost_hope && mp_holder_is_within(search->table, holder, ceiling)
               ? holder
               : mp_holder_of_several(search->table, ceiling);
}

MP_INLINE void place(struct holder_search *search, uint32_t number)
{
    const struct mp_pointer_graph *graph = search->in.graph;
    uint32_t node = search->in.tree->nodes[number], *states = search->states,
             holder = states[node] & HOLDER_MASK;
    if (states[node] & CLOSES_CYCLE && search->in.tree->has_side_entry[number])
        holder = corrected(search, holder, number);
    states[node] = (states[node] & CLOSES_CYCLE) | IS_PLACED | holder;
    uint32_t edge = graph->edge_starts[node], end = graph->edge_starts[node + 1];
    for (uint32_t family = edge < end ? family_of(search, node) : 0; edge < end; edge++) {
        uint32_t *state = &states[graph->targets[edge]], earlier = *state & HOLDER_MASK;
        if (*state & IS_PLACED) {
            *state |= CLOSES_CYCLE;
            if (!mp_holder_is_within(search->table, holder, earlier))
                check_late_offer(search, earlier, offer(search, holder, family, edge));
            continue;
        }
        uint32_t offered = offer(search, holder, family, edge);
        *state ^=
            earlier ^
            (earlier && earlier != offered ? mp_holder_of_both(search->table, earlier, offered) : offered);
    }
}

MP_INLINE void prefetch_ahead(const struct holder_search *search, const uint32_t *order)
{
    const struct mp_pointer_graph *graph = search->in.graph;
    const uint32_t *nodes = search->in.tree->nodes;
    uint32_t far = nodes[order[2 * (size_t)PREFETCH_NODES]],
             edge = graph->edge_starts[nodes[order[PREFETCH_NODES]]];
    __builtin_prefetch(&graph->edge_starts[far]);
    __builtin_prefetch(&search->states[far]);
    __builtin_prefetch(&search->in.shapes->of_blocks[MIN(far, graph->block_count)]);
    __builtin_prefetch(&graph->targets[edge]);
    __builtin_prefetch(&graph->labels[edge]);
}

static void place_all(struct holder_search *search)
{
    const struct mp_pointer_graph *graph = search->in.graph;
    const struct mp_dominators *tree = search->in.tree;
    for (uint32_t block = 0; block < graph->block_count; block++)
        search->states[block] &= CLOSES_CYCLE;
    search->is_settled = true;
    for (uint32_t i = 1; i < tree->count; i++) {
        if (tree->count - i > 2 * PREFETCH_NODES)
            prefetch_ahead(search, tree->order + i);
        place(search, tree->order[i]);
    }
}

static void add_roots(const struct holder_search *search)
{
    const struct mp_pointer_graph *graph = search->in.graph;
    for (uint32_t node = graph->block_count; node < graph->node_count - 1; node++) {
        uint32_t edge = graph->edge_starts[node];
        if (edge == graph->edge_starts[node + 1])
            continue;
        uint32_t family =
            mp_label_step(graph->labels[edge]) == MP_STEP_LINK ? family_of(search, graph->targets[edge]) : 0;
        search->states[node] = mp_holder_child(
            search->table, 0, *mp_path_name_at(search->in.roots, node - graph->block_count), family);
    }
    search->table->root_count = search->table->holders->len;
}

uint32_t *mp_fold_into_holders(struct mp_folding_input input, struct mp_holder_table *table)
{
    struct holder_search search = {input, table,
                                   mp_large_array_new(input.graph->node_count, sizeof(uint32_t)),
                                   .corrections = g_array_new(false, true, sizeof(uint32_t))};
    mp_table_init(&search.moves);
    add_roots(&search);
    for (int pass = 0; !search.is_settled && !search.has_lost_hope; pass++) {
        search.has_lost_hope = pass == MAX_HOPEFUL_PASSES;
        place_all(&search);
    }
    for (uint32_t block = 0; block < input.graph->block_count; block++)
        search.states[block] &= HOLDER_MASK;
    mp_table_destroy(&search.moves);
    g_array_unref(search.corrections);
    return search.states;
}
