#include "core/store/edge_index.h"

void mp_edge_index_clear(struct mp_edge_index *index)
{
    g_clear_pointer(&index->graph, mp_stored_graph_free);
    g_free(index->blocks_by_id);
    g_free(index->incoming_starts);
    g_free(index->incoming);
    *index = (struct mp_edge_index){0};
}

/* That of the id, or else the empty one where it belongs. */
static uint32_t *slot_for(const struct mp_edge_index *index, uint64_t id)
{
    uint64_t mask = (UINT64_C(1) << index->hash_bits) - 1;
    uint64_t slot = id * UINT64_C(0x9e3779b97f4a7c15) >> (64 - index->hash_bits);
    while (index->blocks_by_id[slot] && index->graph->ids[index->blocks_by_id[slot] - 1] != id)
        slot = (slot + 1) & mask;
    return &index->blocks_by_id[slot];
}

/* The block's index plus 1, or 0. */
static uint32_t find_block(struct mp_edge_index *index, uint64_t id)
{
    const mp_stored_graph *graph = index->graph;
    if (!index->blocks_by_id) {
        index->hash_bits = (int)g_bit_storage(graph->block_count) + 1;
        index->blocks_by_id = g_new0(uint32_t, (size_t)1 << index->hash_bits);
        for (uint32_t block = 0; block < graph->block_count; block++)
            *slot_for(index, graph->ids[block]) = block + 1;
    }
    return *slot_for(index, id);
}

struct mp_edge_run mp_edges_from(struct mp_edge_index *index, uint64_t allocation_id)
{
    uint32_t after = find_block(index, allocation_id);
    uint64_t roots = index->graph->root_count;
    const uint32_t *starts = index->graph->edge_starts;
    return after ? (struct mp_edge_run){NULL, roots + starts[after - 1], roots + starts[after]}
                 : (struct mp_edge_run){0};
}

static uint32_t target_of(const mp_stored_graph *graph, uint32_t number)
{
    return number < graph->root_count ? graph->root_targets[number]
                                      : graph->targets[number - graph->root_count];
}

static void sort_by_target(struct mp_edge_index *index)
{
    const mp_stored_graph *graph = index->graph;
    uint32_t count = graph->root_count + graph->edge_count;
    uint32_t *starts = index->incoming_starts = g_new0(uint32_t, graph->block_count + (size_t)1);
    index->incoming = g_new(uint32_t, count);
    for (uint32_t number = 0; number < count; number++)
        starts[target_of(graph, number)]++;
    for (uint32_t block = 0; block < graph->block_count; block++)
        starts[block + 1] += starts[block];
    for (uint32_t number = count; number-- > 0;)
        index->incoming[--starts[target_of(graph, number)]] = number;
}

struct mp_edge_run mp_edges_to(struct mp_edge_index *index, uint64_t allocation_id)
{
    uint32_t after = find_block(index, allocation_id);
    if (!after)
        return (struct mp_edge_run){0};
    if (!index->incoming_starts)
        sort_by_target(index);
    return (struct mp_edge_run){index->incoming, index->incoming_starts[after - 1],
                                index->incoming_starts[after]};
}

uint32_t mp_edge_source(const mp_stored_graph *graph, uint32_t edge, uint32_t guess)
{
    const uint32_t *starts = graph->edge_starts;
    uint32_t low = guess < graph->block_count && starts[guess] <= edge ? guess : 0, high = graph->block_count;
    if (high - low > 8 && starts[low + 8] > edge)
        high = low + 8;
    while (high - low > 1) {
        uint32_t middle = low + (high - low) / 2;
        if (starts[middle] <= edge)
            low = middle;
        else
            high = middle;
    }
    return low;
}
