/* The Semi-NCA algorithm of Georgiadis, with jump pointers so that a deep tree does not make it quadratic. */
#include "core/collector/holders/dominators.h"

enum { PREFETCH_EDGES = 8 };

/* An edge to a node with a lower number, in that node's list. */
struct late_edge {
    uint32_t source, next;
};

/* All arrays are by number. */
struct dominator_search {
    uint32_t count;
    uint32_t *nodes, *parents;
    uint32_t *semis;        /* the lowest number with a path to this node over higher numbers only */
    uint32_t *first_edges;  /* into `late_edges`, or 0 */
    bool *points_to_parent; /* so common in lists and trees that it is kept out of those lists */
    GArray *late_edges;
};

static void note_edge(struct dominator_search *search, uint32_t source, uint32_t target)
{
    if (target > source) {
        search->semis[target] = MIN(search->semis[target], source);
    } else if (target == search->parents[source]) {
        search->points_to_parent[source] = true;
    } else {
        struct late_edge edge = {source, search->first_edges[target]};
        search->first_edges[target] = search->late_edges->len;
        g_array_append_val(search->late_edges, edge);
    }
}

MP_INLINE void prefetch_node(const struct mp_pointer_graph *graph, const uint32_t *numbers, uint32_t edge)
{
    __builtin_prefetch(&numbers[graph->targets[edge]]);
    __builtin_prefetch(&graph->edge_starts[graph->targets[edge]]);
}

static void search_depth_first(struct dominator_search *search, const struct mp_pointer_graph *graph)
{
    /* No edge leads to the top, so its number also stands for none. */
    g_autofree uint32_t *numbers = g_new0(uint32_t, graph->node_count);
    g_autoptr(GArray) pending = g_array_new(false, false, sizeof(uint32_t));
    uint32_t top = search->nodes[0] = graph->node_count - 1, number = 0, depth = 0;
    uint32_t edge = graph->edge_starts[top], end = graph->edge_starts[top + 1];
    for (search->count = 1; edge < end || depth;) {
        if (edge == end) {
            number = search->parents[number];
            edge = g_array_index(pending, uint32_t, --depth);
            end = graph->edge_starts[search->nodes[number] + 1];
            continue;
        }
        if (end - edge > PREFETCH_EDGES)
            prefetch_node(graph, numbers, edge + PREFETCH_EDGES);
        uint32_t node = graph->targets[edge++];
        if (numbers[node]) {
            note_edge(search, number, numbers[node]);
            continue;
        }
        if (depth == pending->len)
            g_array_set_size(pending, 2 * depth + 1);
        g_array_index(pending, uint32_t, depth++) = edge;
        uint32_t child = numbers[node] = search->count++;
        search->nodes[child] = node;
        search->parents[child] = search->semis[child] = number;
        number = child;
        edge = graph->edge_starts[node];
        end = graph->edge_starts[node + 1];
        for (uint32_t ahead = edge; ahead < end && ahead - edge < PREFETCH_EDGES; ahead++)
            prefetch_node(graph, numbers, ahead);
    }
}

/* The nodes above `limit` form a forest. `lowest` has the least semi on the way from a node to its ancestor.
 */
struct finished_forest {
    uint32_t *ancestors, *lowest;
};

/* The way up is reversed and then walked down again, which needs no stack. */
static uint32_t lowest_semi_above(struct finished_forest forest, uint32_t start, uint32_t limit)
{
    uint32_t at = start, below = 0;
    while (forest.ancestors[at] > limit) {
        uint32_t above = forest.ancestors[at];
        forest.ancestors[at] = below;
        below = at;
        at = above;
    }
    for (uint32_t root = forest.ancestors[at], lowest = forest.lowest[at]; below;) {
        uint32_t next = forest.ancestors[below];
        forest.ancestors[below] = root;
        lowest = forest.lowest[below] = MIN(forest.lowest[below], lowest);
        below = next;
    }
    return forest.lowest[start];
}

static void find_semis(const struct dominator_search *search, uint32_t *ancestors, bool *has_side_entry)
{
    /* A node's list is done with before its `lowest` is set, so they share an array. */
    struct finished_forest forest = {ancestors, search->first_edges};
    const struct late_edge *edges = (const struct late_edge *)search->late_edges->data;
    for (uint32_t number = search->count; --number > 0;) {
        uint32_t semi = number, parent = search->parents[number];
        if (number > 2 * PREFETCH_EDGES) {
            const struct late_edge *soon = &edges[search->first_edges[number - PREFETCH_EDGES]];
            __builtin_prefetch(&edges[search->first_edges[number - 2 * PREFETCH_EDGES]]);
            __builtin_prefetch(&edges[soon->next]);
            __builtin_prefetch(&forest.ancestors[soon->source]);
            __builtin_prefetch(&forest.lowest[soon->source]);
        }
        for (uint32_t edge = search->first_edges[number]; edge; edge = edges[edge].next) {
            uint32_t lowest = lowest_semi_above(forest, edges[edge].source, number);
            semi = MIN(semi, lowest);
        }
        has_side_entry[number] |= semi < number;
        semi = forest.lowest[number] = search->semis[number] = MIN(semi, search->semis[number]);
        forest.ancestors[number] = parent;
        if (search->points_to_parent[number] && semi < parent) {
            search->semis[parent] = MIN(search->semis[parent], semi);
            has_side_entry[parent] = true;
        }
    }
}

/* Reverse postorder: a node, and then its children's subtrees from the last to the first. */
static void find_order(const struct dominator_search *search, uint32_t *ends, uint32_t *order)
{
    for (uint32_t number = 0; number < search->count; number++)
        ends[number] = 1;
    for (uint32_t number = search->count; --number > 0;)
        ends[search->parents[number]] += ends[number];
    order[0] = 0;
    for (uint32_t number = 1; number < search->count; number++) {
        uint32_t size = ends[number], *free_end = &ends[search->parents[number]];
        ends[number] = *free_end;
        *free_end -= size;
        order[*free_end] = number;
    }
}

/* Turns the parents into dominators. A node's semi gives way to its depth once it has been used. */
static void find_dominators(const struct dominator_search *search, uint32_t *jumps)
{
    uint32_t *dominators = search->parents, *depths = search->semis;
    jumps[0] = depths[0] = 0;
    for (uint32_t number = 1; number < search->count; number++) {
        uint32_t above = dominators[number];
        for (uint32_t semi = search->semis[number]; above > semi;)
            above = jumps[above] > semi ? jumps[above] : dominators[above];
        dominators[number] = above;
        depths[number] = depths[above] + 1;
        uint32_t jump = jumps[above];
        jumps[number] =
            depths[above] - depths[jump] == depths[jump] - depths[jumps[jump]] ? jumps[jump] : above;
    }
}

void mp_dominators_find(struct mp_dominators *tree, const struct mp_pointer_graph *graph)
{
    uint32_t count = graph->node_count;
    struct dominator_search search = {
        .nodes = g_new0(uint32_t, count),
        .parents = g_new0(uint32_t, count),
        .semis = g_new0(uint32_t, count),
        .first_edges = g_new0(uint32_t, count),
        .points_to_parent = g_new0(bool, count),
        .late_edges = g_array_set_size(g_array_new(false, true, sizeof(struct late_edge)), 1),
    };
    search_depth_first(&search, graph);
    *tree = (struct mp_dominators){search.count, search.nodes, search.parents, search.first_edges,
                                   g_new0(bool, count)};
    g_autofree uint32_t *scratch = g_new0(uint32_t, count);
    find_semis(&search, scratch, tree->has_side_entry);
    find_order(&search, scratch, tree->order);
    find_dominators(&search, scratch);
    g_free(search.semis);
    g_free(search.points_to_parent);
    g_array_unref(search.late_edges);
}

void mp_dominators_destroy(struct mp_dominators *tree)
{
    g_free(tree->nodes);
    g_free(tree->dominators);
    g_free(tree->order);
    g_free(tree->has_side_entry);
}
