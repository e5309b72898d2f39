#include "core/collector/holders/claims.h"

#include "core/store/leak_kind.h"

/* No pointer with MP_CLAIM_NONE counts, so that bit is free. */
enum { REACHED = 1 << MP_CLAIM_NONE, PREFETCH_BLOCKS = 8 };

struct claim_search {
    struct mp_pointer_graph *graph;
    const struct mp_verdict *verdicts;
    struct mp_stand_in_roots stand_ins;
    uint8_t *counting; /* by block: a bit for each claim that counts, and REACHED */
    uint32_t *queue, queue_start, queue_end;
    GArray *passed_over[MP_CLAIM_NONE]; /* by claim: the targets of pointers that have not counted so far */
};

static int standing(struct mp_verdict verdict)
{
    return verdict.kind == MP_LEAK_REACHABLE ? 2 : verdict.kind == MP_LEAK_UNKNOWN;
}

static uint32_t without_claim(uint32_t label)
{
    return mp_label(mp_label_step(label), MP_CLAIM_NONE);
}

/* What is lost holds nothing that is not. */
static void drop_claims_from_below(const struct claim_search *search)
{
    const struct mp_pointer_graph *graph = search->graph;
    for (uint32_t block = 0; block < graph->block_count; block++) {
        if (search->verdicts[block].kind == MP_LEAK_REACHABLE)
            continue;
        for (uint32_t edge = graph->edge_starts[block]; edge < graph->edge_starts[block + 1]; edge++)
            if (standing(search->verdicts[graph->targets[edge]]) > standing(search->verdicts[block]))
                graph->labels[edge] = without_claim(graph->labels[edge]);
    }
}

static struct mp_root_pointer *root_pointer(const struct claim_search *search, guint index)
{
    return &g_array_index(search->graph->root_pointers, struct mp_root_pointer, index);
}

static uint8_t best_of(unsigned claims)
{
    enum { OWNER = 1 << MP_CLAIM_OWNER, UNTYPED = 1 << MP_CLAIM_UNTYPED, RAW = 1 << MP_CLAIM_RAW };
    claims &= ~(unsigned)REACHED;
    return claims & OWNER ? OWNER | UNTYPED : claims & (UNTYPED | RAW) ? UNTYPED | RAW : claims & -claims;
}

static void choose_best(const struct claim_search *search)
{
    const struct mp_pointer_graph *graph = search->graph;
    for (uint32_t edge = 0, end = graph->edge_starts[graph->block_count]; edge < end; edge++)
        search->counting[graph->targets[edge]] |= 1 << mp_label_claim(graph->labels[edge]);
    for (guint i = 0; i < graph->root_pointers->len; i++)
        search->counting[root_pointer(search, i)->block] |= 1
                                                            << mp_label_claim(root_pointer(search, i)->label);
    for (uint32_t block = 0; block < graph->block_count; block++)
        search->counting[block] = best_of(search->counting[block]);
}

MP_INLINE void follow(struct claim_search *search, uint32_t block, enum mp_pointer_claim claim)
{
    uint8_t counting = search->counting[block];
    if (counting & REACHED || claim == MP_CLAIM_NONE)
        return;
    if (counting >> claim & 1) {
        search->counting[block] |= REACHED;
        search->queue[search->queue_end++] = block;
    } else {
        g_array_append_val(search->passed_over[claim], block);
    }
}

static void flood(struct claim_search *search)
{
    const struct mp_pointer_graph *graph = search->graph;
    for (; search->queue_start < search->queue_end; search->queue_start++) {
        const uint32_t *next = search->queue + search->queue_start;
        if (search->queue_end - search->queue_start > 2 * PREFETCH_BLOCKS) {
            __builtin_prefetch(&graph->edge_starts[next[2 * (size_t)PREFETCH_BLOCKS]]);
            __builtin_prefetch(&graph->targets[graph->edge_starts[next[PREFETCH_BLOCKS]]]);
            __builtin_prefetch(&graph->labels[graph->edge_starts[next[PREFETCH_BLOCKS]]]);
        }
        for (uint32_t edge = graph->edge_starts[*next]; edge < graph->edge_starts[*next + 1]; edge++)
            follow(search, graph->targets[edge], mp_label_claim(graph->labels[edge]));
    }
}

static void admit(struct claim_search *search, uint32_t block, enum mp_pointer_claim claim)
{
    if (search->counting[block] & REACHED)
        return;
    search->counting[block] |= 1 << claim;
    follow(search, block, claim);
}

/* The best pointers to a block may all come from behind it, as a tree's to its root do. */
static void flood_all(struct claim_search *search)
{
    guint done[MP_CLAIM_NONE] = {0};
    flood(search);
    for (int claim = 0; claim < MP_CLAIM_NONE;) {
        if (done[claim] == search->passed_over[claim]->len) {
            claim++;
            continue;
        }
        admit(search, g_array_index(search->passed_over[claim], uint32_t, done[claim]++),
              (enum mp_pointer_claim)claim);
        flood(search);
        claim = 0;
    }
    for (int claim = 0; claim < MP_CLAIM_NONE; claim++)
        g_array_set_size(search->passed_over[claim], 0);
}

static void add_stand_in(struct claim_search *search, uint32_t block)
{
    bool is_lost = standing(search->verdicts[block]) == 0;
    struct mp_root_pointer pointer = {is_lost ? search->stand_ins.lost : search->stand_ins.unknown, block,
                                      mp_label(MP_STEP_UNNAMED, MP_CLAIM_LAST)};
    g_array_append_val(search->graph->root_pointers, pointer);
    admit(search, block, MP_CLAIM_LAST);
}

static void reach_everything(struct claim_search *search)
{
    uint32_t count = search->graph->block_count;
    for (guint i = 0; i < search->graph->root_pointers->len; i++)
        follow(search, root_pointer(search, i)->block, mp_label_claim(root_pointer(search, i)->label));
    for (uint32_t block = 0; block < count; block++)
        if (!search->counting[block] || search->verdicts[block].kind == MP_LEAK_LOST)
            add_stand_in(search, block);
    flood_all(search);
    /* What is left are cycles of unknown kind. */
    for (uint32_t block = 0; search->queue_end < count; block++) {
        if (!(search->counting[block] & REACHED)) {
            add_stand_in(search, block);
            flood_all(search);
        }
    }
}

MP_INLINE uint32_t settled(const struct claim_search *search, uint32_t block, uint32_t label)
{
    return search->counting[block] >> mp_label_claim(label) & 1 ? label : without_claim(label);
}

void mp_claims_settle(struct mp_pointer_graph *graph, const struct mp_verdict *verdicts,
                      struct mp_stand_in_roots stand_ins)
{
    struct claim_search search = {.graph = graph,
                                  .verdicts = verdicts,
                                  .stand_ins = stand_ins,
                                  .counting = g_new0(uint8_t, graph->block_count),
                                  .queue = g_new0(uint32_t, graph->block_count)};
    for (int claim = 0; claim < MP_CLAIM_NONE; claim++)
        search.passed_over[claim] = g_array_new(false, false, sizeof(uint32_t));
    drop_claims_from_below(&search);
    choose_best(&search);
    reach_everything(&search);

    for (uint32_t edge = 0, end = graph->edge_starts[graph->block_count]; edge < end; edge++)
        graph->labels[edge] = settled(&search, graph->targets[edge], graph->labels[edge]);
    for (guint i = 0; i < graph->root_pointers->len; i++) {
        struct mp_root_pointer *pointer = root_pointer(&search, i);
        pointer->label = settled(&search, pointer->block, pointer->label);
    }
    for (int claim = 0; claim < MP_CLAIM_NONE; claim++)
        g_array_unref(search.passed_over[claim]);
    g_free(search.counting);
    g_free(search.queue);
}
