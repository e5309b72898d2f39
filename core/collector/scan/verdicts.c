#include "core/collector/scan/verdicts.h"

/* Pearce's form of Tarjan's search for strongly connected components, among unreached blocks with edges. */
struct component_search {
    const struct mp_graph *graph;
    /* 0 before a block's visit, then the lowest visit number that it leads to, and last its component. */
    uint32_t *ranks;
    uint32_t next_visit, next_component; /* the second counts down, and stays above the first */
    /* Blocks that wait for their component fill this from the front, and finished ones from the back. */
    uint32_t *blocks, waiting_end, finished_start;
    struct visit {
        uint32_t block;
        uint32_t next_edge : 31;
        uint32_t leads_back : 1;
    } * path;
};

struct judgement {
    const struct mp_graph *graph;
    struct mp_groups *groups;
    bool in_doubt;
    struct mp_verdict
        *verdicts; /* until a block is judged, its group is that of the blocks that point to it */
};

static bool is_inner(const struct mp_graph *graph, uint32_t block)
{
    return !graph->nodes[block].is_reached && graph->nodes[block].has_edges;
}

static void finish_visit(struct component_search *search, struct visit visit)
{
    uint32_t *ranks = search->ranks, rank = ranks[visit.block];
    search->blocks[search->waiting_end++] = visit.block;
    if (visit.leads_back)
        return;
    while (search->waiting_end && ranks[search->blocks[search->waiting_end - 1]] >= rank) {
        uint32_t member = search->blocks[--search->waiting_end];
        ranks[member] = search->next_component;
        search->blocks[--search->finished_start] = member;
        search->next_visit--;
    }
    search->next_component--;
}

static void search_from(struct component_search *search, uint32_t first)
{
    uint32_t *ranks = search->ranks;
    ranks[first] = search->next_visit++;
    search->path[0] = (struct visit){.block = first};
    for (size_t length = 1; length;) {
        struct visit *visit = &search->path[length - 1];
        struct mp_edges edges = mp_graph_edges(search->graph, visit->block);
        uint32_t edge = visit->next_edge;
        for (; edge < edges.count; edge++) {
            uint32_t target = edges.targets[edge];
            if (!is_inner(search->graph, target))
                continue;
            if (!ranks[target])
                break;
            if (ranks[target] < ranks[visit->block]) {
                ranks[visit->block] = ranks[target];
                visit->leads_back = true;
            }
        }
        if (edge == edges.count) {
            finish_visit(search, search->path[--length]);
        } else {
            visit->next_edge = edge;
            ranks[edges.targets[edge]] = search->next_visit++;
            search->path[length++] = (struct visit){.block = edges.targets[edge]};
        }
    }
}

static uint32_t holder_of(const struct judgement *judgement, uint32_t block, enum mp_leak_kind kind)
{
    return mp_groups_of_holder(judgement->groups, judgement->graph->index->blocks[block].block.account_id,
                               kind);
}

static void pass_group_on(const struct judgement *judgement, uint32_t block, uint32_t group)
{
    struct mp_edges edges = mp_graph_edges(judgement->graph, block);
    for (uint32_t i = 0; i < edges.count; i++) {
        struct mp_verdict *target = &judgement->verdicts[edges.targets[i]];
        if (target->kind != MP_LEAK_REACHABLE)
            target->group = target->group ? mp_groups_unite(judgement->groups, target->group, group) : group;
    }
}

/* As a holder, every block of a lost cycle is lost, since valgrind may pick any of them. */
static void judge_component(const struct judgement *judgement, const uint32_t *members, uint32_t count)
{
    uint32_t group = 0, lowest = members[0];
    for (uint32_t i = 0; i < count; i++) {
        uint32_t held_by = judgement->verdicts[members[i]].group;
        group = group ? mp_groups_unite(judgement->groups, group, held_by) : held_by;
        lowest = MIN(lowest, members[i]);
    }
    enum mp_leak_kind kind = judgement->in_doubt ? MP_LEAK_UNKNOWN : group ? MP_LEAK_INDIRECT : MP_LEAK_LOST;
    for (uint32_t i = 0; i < count; i++)
        group = mp_groups_unite(judgement->groups, group, holder_of(judgement, members[i], kind));
    for (uint32_t i = 0; i < count; i++)
        pass_group_on(judgement, members[i], group);
    for (uint32_t i = 0; i < count; i++)
        judgement->verdicts[members[i]] =
            (struct mp_verdict){kind == MP_LEAK_LOST ? MP_LEAK_INDIRECT : kind, group};
    if (kind == MP_LEAK_LOST)
        judgement->verdicts[lowest] = (struct mp_verdict){MP_LEAK_LOST, count > 1 ? group : 0};
}

static void judge_inner_blocks(const struct judgement *judgement)
{
    const struct mp_graph *graph = judgement->graph;
    uint32_t end = graph->unreached;
    struct component_search search = {.graph = graph,
                                      .ranks = g_new0(uint32_t, graph->index->count),
                                      .next_visit = 1,
                                      .next_component = UINT32_MAX,
                                      .blocks = graph->queue,
                                      .finished_start = end,
                                      .path = g_new(struct visit, end)};
    for (uint32_t block = 0; block < graph->index->count; block++)
        if (is_inner(graph, block) && !search.ranks[block])
            search_from(&search, block);
    /* A component was finished after all that it holds, and so comes before them. */
    for (uint32_t first = search.finished_start, next = first; first < end; first = next) {
        while (next < end && search.ranks[search.blocks[next]] == search.ranks[search.blocks[first]])
            next++;
        judge_component(judgement, search.blocks + first, next - first);
    }
    g_free(search.ranks);
    g_free(search.path);
}

/* A block that holds nothing is left out of its own group: a suppression is tried on its account anyway. */
static void judge_leaves(const struct judgement *judgement)
{
    const struct mp_graph *graph = judgement->graph;
    for (uint32_t block = 0; block < graph->index->count; block++) {
        struct mp_verdict *verdict = &judgement->verdicts[block];
        if (!graph->nodes[block].is_reached && !graph->nodes[block].has_edges)
            verdict->kind = judgement->in_doubt ? MP_LEAK_UNKNOWN
                            : verdict->group    ? MP_LEAK_INDIRECT
                                                : MP_LEAK_LOST;
    }
}

/*
 * An allocator of the program's own may know its blocks by index or free them all at once, so the want of a
 * pointer proves nothing. They share the fate of the heap block that they lie in, if any.
 */
static struct mp_verdict judge_tracked(const struct judgement *judgement, uint64_t address)
{
    uint32_t block = mp_block_index_find(judgement->graph->index, address);
    if (block == MP_NO_BLOCK || judgement->graph->nodes[block].is_reached)
        return (struct mp_verdict){MP_LEAK_REACHABLE, 0};
    struct mp_verdict outer = judgement->verdicts[block];
    return (struct mp_verdict){
        judgement->in_doubt ? MP_LEAK_UNKNOWN : MP_LEAK_CONTAINED,
        mp_groups_unite(judgement->groups, outer.group, holder_of(judgement, block, outer.kind))};
}

void mp_verdicts_give(struct mp_graph *graph, struct mp_groups *groups, bool in_doubt,
                      struct mp_verdict *verdicts)
{
    const struct mp_scan_job *job = graph->job;
    const struct judgement judgement = {graph, groups, in_doubt, verdicts};
    for (uint32_t block = 0; block < job->block_count; block++)
        verdicts[block] =
            (struct mp_verdict){graph->nodes[block].is_reached ? MP_LEAK_REACHABLE : MP_LEAK_LOST, 0};
    if (graph->unreached) {
        mp_graph_read_unreached(graph);
        judge_inner_blocks(&judgement);
        judge_leaves(&judgement);
    }
    for (uint32_t i = 0; i < job->tracked_count; i++)
        verdicts[job->block_count + i] = judge_tracked(&judgement, job->tracked[i].key);
}
