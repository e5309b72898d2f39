#include "core/collector/scan/heap_graph.h"

static void clear_thread(void *data)
{
    struct mp_root_thread *thread = data;
    g_free(thread->name);
    g_array_unref(thread->frames);
}

void mp_heap_graph_init(struct mp_heap_graph *graph)
{
    *graph = (struct mp_heap_graph){.roots = g_array_new(false, false, sizeof(struct mp_root_edge)),
                                    .threads = g_array_new(false, false, sizeof(struct mp_root_thread))};
    g_array_set_clear_func(graph->threads, clear_thread);
}

void mp_heap_graph_destroy(struct mp_heap_graph *graph)
{
    g_free(graph->blocks);
    g_free(graph->verdicts);
    g_free(graph->edge_ends);
    g_free(graph->targets);
    g_free(graph->offsets);
    g_array_unref(graph->roots);
    g_array_unref(graph->threads);
}
