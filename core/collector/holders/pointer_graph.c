#include "core/collector/holders/pointer_graph.h"

/* Returns how many are left. */
static uint32_t drop_edges(struct mp_pointer_graph *graph)
{
    uint32_t kept = 0;
    for (uint32_t block = 0, edge = 0; block < graph->block_count; block++) {
        for (uint32_t first = kept, end = graph->edge_starts[block + 1]; edge < end; edge++) {
            uint32_t target = graph->targets[edge], label = graph->labels[edge];
            if (mp_label_claim(label) == MP_CLAIM_NONE ||
                (kept > first && graph->targets[kept - 1] == target &&
                 mp_label_step(graph->labels[kept - 1]) == mp_label_step(label)))
                continue;
            graph->targets[kept] = target;
            graph->labels[kept++] = label;
        }
        graph->edge_starts[block + 1] = kept;
    }
    return kept;
}

void mp_pointer_graph_close(struct mp_pointer_graph *graph, uint32_t root_count)
{
    g_autoptr(GArray) pointers = g_steal_pointer(&graph->root_pointers);
    const struct mp_root_pointer *all = (const struct mp_root_pointer *)pointers->data;
    g_autofree uint32_t *next_edges = g_new0(uint32_t, root_count);
    for (guint i = 0; i < pointers->len; i++)
        next_edges[all[i].root] += mp_label_claim(all[i].label) != MP_CLAIM_NONE;

    uint32_t edge_count = drop_edges(graph);
    graph->node_count = graph->block_count + root_count + 1;
    graph->edge_starts = g_renew(uint32_t, graph->edge_starts, (size_t)graph->node_count + 1);
    uint32_t *root_starts = graph->edge_starts + graph->block_count;
    for (uint32_t root = 0; root < root_count; root++) {
        root_starts[root + 1] = edge_count += next_edges[root];
        next_edges[root] = root_starts[root];
    }
    root_starts[root_count + 1] = edge_count + root_count;
    graph->targets = g_renew(uint32_t, graph->targets, (size_t)edge_count + root_count);
    graph->labels = g_renew(uint32_t, graph->labels, (size_t)edge_count + root_count);
    for (guint i = 0; i < pointers->len; i++) {
        if (mp_label_claim(all[i].label) == MP_CLAIM_NONE)
            continue;
        uint32_t edge = next_edges[all[i].root]++;
        graph->targets[edge] = all[i].block;
        graph->labels[edge] = all[i].label;
    }
    for (uint32_t root = 0; root < root_count; root++) {
        graph->targets[edge_count + root] = graph->block_count + root;
        graph->labels[edge_count + root] = mp_label(MP_STEP_LINK, MP_CLAIM_OWNER);
    }
}

void mp_pointer_graph_destroy(struct mp_pointer_graph *graph)
{
    g_clear_pointer(&graph->edge_starts, g_free);
    g_clear_pointer(&graph->targets, g_free);
    g_clear_pointer(&graph->labels, g_free);
    g_clear_pointer(&graph->root_pointers, g_array_unref);
}
