/*
 * Each block offers a holder to those that it points to, and a block that gets different offers is shared. In
 * the dominators' order all offers come in time, but for those along a cycle. These are hoped to agree, as
 * they do in a tree with pointers to its ends. Where one does not, the next pass knows better.
 */
#include "core/collector/holders/folding.h"

/* Later passes correct more boldly, and the last one hopes for nothing, so that it cannot be wrong. */
enum { EXACT_PASSES = 2, LAST_PASS = 7 };

enum { PREFETCH_NODES = 4, MAX_MOVES = 1 << 18 };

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
    int pass;
    uint32_t tried_holders; /* how many there were before this pass */
    bool is_settled;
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
    struct mp_holder_table *table = search->table;
    uint32_t both = offered == holder ? holder : mp_holder_of_both(table, holder, offered);
    uint32_t parent = mp_holder_at(table, holder)->parent;
    bool adds_only_names =
        mp_holder_at(table, holder)->sharers[0] && mp_holder_at(table, both)->parent == parent;
    if (both == holder || (adds_only_names && mp_holder_at(table, holder)->has_more_sharers))
        return;
    if (adds_only_names && search->pass >= EXACT_PASSES)
        both = mp_holder_of_several(table, parent, both);
    uint32_t earlier = *correction_of(search, holder);
    both = earlier && earlier != both ? mp_holder_of_both(table, earlier, both) : both;
    *correction_of(search, holder) = both;
    search->is_settled = false;
}

static uint32_t corrected(const struct holder_search *search, uint32_t offered, uint32_t number)
{
    const struct mp_dominators *tree = search->in.tree;
    uint32_t ceiling = search->states[tree->nodes[tree->dominators[number]]] & HOLDER_MASK, holder = offered;
    for (uint32_t better; (better = *correction_of(search, holder));)
        holder = better;
    if (!mp_holder_is_within(search->table, holder, ceiling))
        holder = offered == ceiling ? ceiling : mp_holder_of_several(search->table, ceiling, offered);
    bool is_bold = search->pass == LAST_PASS ||
                   (search->pass > EXACT_PASSES && (holder != offered || holder >= search->tried_holders));
    return is_bold && holder != ceiling ? mp_holder_of_several(search->table, ceiling, holder) : holder;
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

/* Each stage needs what the one before has fetched. */
MP_INLINE void prefetch_ahead(const struct holder_search *search, const uint32_t *order)
{
    const struct mp_pointer_graph *graph = search->in.graph;
    const uint32_t *nodes = search->in.tree->nodes, *shapes = search->in.shapes->of_blocks;
    uint32_t far = nodes[order[3 * (size_t)PREFETCH_NODES]], near = nodes[order[PREFETCH_NODES]];
    uint32_t edge = graph->edge_starts[nodes[order[2 * (size_t)PREFETCH_NODES]]];
    __builtin_prefetch(&graph->edge_starts[far]);
    __builtin_prefetch(&search->states[far]);
    __builtin_prefetch(&shapes[MIN(far, graph->block_count)]);
    __builtin_prefetch(&graph->targets[edge]);
    __builtin_prefetch(&graph->labels[edge]);
    edge = graph->edge_starts[near];
    for (uint32_t end = MIN(graph->edge_starts[near + 1], edge + PREFETCH_NODES); edge < end; edge++) {
        __builtin_prefetch(&search->states[graph->targets[edge]]);
        __builtin_prefetch(&shapes[graph->targets[edge]]);
    }
}

static void place_all(struct holder_search *search)
{
    const struct mp_pointer_graph *graph = search->in.graph;
    const struct mp_dominators *tree = search->in.tree;
    for (uint32_t block = 0; block < graph->block_count; block++)
        search->states[block] &= CLOSES_CYCLE;
    search->is_settled = true;
    search->tried_holders = search->table->holders->len;
    for (uint32_t i = 1; i < tree->count; i++) {
        if (tree->count - i > 3 * PREFETCH_NODES)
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
    struct holder_search search = {input, table, g_new0(uint32_t, input.graph->node_count),
                                   .corrections = g_array_new(false, true, sizeof(uint32_t))};
    mp_table_init(&search.moves);
    add_roots(&search);
    for (; !search.is_settled && search.pass <= LAST_PASS; search.pass++)
        place_all(&search);
    for (uint32_t block = 0; block < input.graph->block_count; block++)
        search.states[block] &= HOLDER_MASK;
    mp_table_destroy(&search.moves);
    g_array_unref(search.corrections);
    return search.states;
}
