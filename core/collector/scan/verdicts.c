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
        uint32_t next_edge;
        uint32_t number;
    } * path;
};

struct holder_step {
    uint32_t from, account_id;
    enum mp_leak_kind kind;
    uint32_t to;
};

struct judgement {
    const struct mp_graph *graph;
    struct mp_groups *groups;
    bool in_doubt;
    struct holder_step last;
    struct mp_verdict
        *verdicts; /* until a block is judged, its group is that of the blocks that point to it */
};

static bool is_inner(const struct mp_graph *graph, uint32_t block)
{
    return !graph->nodes[block].is_reached && graph->nodes[block].has_edges;
}

static void finish_visit(struct component_search *search, uint32_t block, uint32_t number)
{
    uint32_t *ranks = search->ranks;
    if (ranks[block] < number) {
        search->blocks[search->waiting_end++] = block;
        return;
    }
    for (uint32_t member = block;; member = search->blocks[--search->waiting_end]) {
        ranks[member] = search->next_component;
        search->blocks[--search->finished_start] = member;
        if (!search->waiting_end || ranks[search->blocks[search->waiting_end - 1]] < number)
            break;
    }
    search->next_visit = number;
    search->next_component--;
}

static void search_from(struct component_search *search, uint32_t first)
{
    uint32_t *ranks = search->ranks;
    struct visit visit = {first, 0, search->next_visit++}, *path_end = search->path;
    for (uint32_t rank = visit.number;;) {
        struct mp_edges edges = mp_graph_edges(search->graph, visit.block);
        ranks[visit.block] = rank;
        for (; visit.next_edge < edges.count; visit.next_edge++) {
            uint32_t target = edges.targets[visit.next_edge];
            if (!is_inner(search->graph, target))
                continue;
            if (!ranks[target])
                break;
            rank = MIN(rank, ranks[target]);
        }
        ranks[visit.block] = rank;
        if (visit.next_edge < edges.count) {
            *path_end++ = visit;
            rank = search->next_visit++;
            visit = (struct visit){edges.targets[visit.next_edge], 0, rank};
            continue;
        }
        finish_visit(search, visit.block, visit.number);
        if (path_end == search->path)
            return;
        visit = *--path_end;
        rank = ranks[visit.block];
    }
}

/* In one store: gcc would write the fields one by one, and the processor stalls on reading them back. */
MP_INLINE void set_verdict(const struct judgement *judgement, uint32_t block, enum mp_leak_kind kind,
                           uint32_t group)
{
    _Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the first field has the lowest bits");
    uint32_t whole = group << MP_VERDICT_KIND_BITS | kind;
    memcpy(&judgement->verdicts[block], &whole, sizeof whole);
}

static uint32_t holder_of(const struct judgement *judgement, uint32_t block, enum mp_leak_kind kind)
{
    return mp_groups_of_holder(judgement->groups, judgement->graph->index->blocks[block].block.account_id,
                               kind);
}

/* Neighbours in a list mostly ask for what the one before got. */
MP_INLINE uint32_t add_holder(struct judgement *judgement, uint32_t group, uint32_t block,
                              enum mp_leak_kind kind)
{
    uint32_t account_id = judgement->graph->index->blocks[block].block.account_id;
    struct holder_step *last = &judgement->last;
    if (group != last->from || account_id != last->account_id || kind != last->kind)
        *last = (struct holder_step){
            group, account_id, kind,
            mp_groups_unite(judgement->groups, group, holder_of(judgement, block, kind))};
    return last->to;
}

MP_INLINE void pass_group_on(const struct judgement *judgement, uint32_t block, uint32_t group)
{
    struct mp_edges edges = mp_graph_edges(judgement->graph, block);
    for (uint32_t i = 0; i < edges.count; i++) {
        struct mp_verdict *target = &judgement->verdicts[edges.targets[i]];
        if (target->kind != MP_LEAK_REACHABLE && target->group != group)
            target->group = target->group ? mp_groups_unite(judgement->groups, target->group, group) : group;
    }
}

MP_INLINE uint64_t id_of(const struct judgement *judgement, uint32_t block)
{
    return mp_block_id(&judgement->graph->index->blocks[block].block);
}

/*
 * Of a lost cycle, the oldest block is the lost one: it has usually made the others. As a holder every block
 * is lost, since valgrind may pick any of them.
 */
MP_INLINE void judge_component(struct judgement *judgement, const uint32_t *members, uint32_t count)
{
    uint32_t group = 0, oldest = members[0];
    for (uint32_t i = 0; i < count; i++) {
        uint32_t held_by = judgement->verdicts[members[i]].group;
        group = group && held_by ? mp_groups_unite(judgement->groups, group, held_by) : group | held_by;
        oldest = id_of(judgement, members[i]) < id_of(judgement, oldest) ? members[i] : oldest;
    }
    enum mp_leak_kind kind = judgement->in_doubt ? MP_LEAK_UNKNOWN : group ? MP_LEAK_INDIRECT : MP_LEAK_LOST;
    for (uint32_t i = 0; i < count; i++)
        group = add_holder(judgement, group, members[i], kind);
    for (uint32_t i = 0; i < count; i++)
        pass_group_on(judgement, members[i], group);
    for (uint32_t i = 0; i < count; i++)
        set_verdict(judgement, members[i], kind == MP_LEAK_LOST ? MP_LEAK_INDIRECT : kind, group);
    if (kind == MP_LEAK_LOST)
        set_verdict(judgement, oldest, MP_LEAK_LOST, count > 1 ? group : 0);
}

static void judge_inner_blocks(struct judgement *judgement)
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
        /* The usual case is compiled apart, without the loops. */
        if (next - first == 1)
            judge_component(judgement, search.blocks + first, 1);
        else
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
    if (block == MP_NO_BLOCK)
        return (struct mp_verdict){MP_LEAK_REACHABLE, 0};
    struct mp_verdict outer = judgement->verdicts[block];
    if (judgement->graph->nodes[block].is_reached)
        return outer;
    return (struct mp_verdict){
        judgement->in_doubt ? MP_LEAK_UNKNOWN : MP_LEAK_CONTAINED,
        mp_groups_unite(judgement->groups, outer.group, holder_of(judgement, block, outer.kind))};
}

void mp_verdicts_give(struct mp_graph *graph, struct mp_groups *groups, bool in_doubt,
                      struct mp_verdict *verdicts)
{
    const struct mp_scan_job *job = graph->job;
    struct judgement judgement = {
        .graph = graph, .groups = groups, .in_doubt = in_doubt, .verdicts = verdicts};
    for (uint32_t block = 0; block < job->block_count; block++)
        set_verdict(&judgement, block, graph->nodes[block].is_reached ? MP_LEAK_REACHABLE : MP_LEAK_LOST, 0);
    if (graph->unreached) {
        mp_graph_read_unreached(graph);
        judge_inner_blocks(&judgement);
        judge_leaves(&judgement);
    }
    for (uint32_t block = 0; graph->has_doubtful && block < job->block_count; block++)
        if (graph->nodes[block].is_reached && graph->nodes[block].is_doubtful)
            set_verdict(&judgement, block, MP_LEAK_UNKNOWN, 0);
    for (uint32_t i = 0; i < job->tracked_count; i++)
        verdicts[job->block_count + i] = judge_tracked(&judgement, job->tracked[i].key);
}
