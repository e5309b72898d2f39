#include "core/collector/holders/holders.h"

#include <string.h>

#include "core/collector/holders/claims.h"
#include "core/collector/holders/folding.h"
#include "core/collector/holders/graph_columns.h"
#include "core/collector/holders/holder_rows.h"
#include "core/collector/holders/root_names.h"
#include "core/collector/holders/stale_words.h"
#include "core/collector/holders/steps.h"
#include "core/collector/holders/type_rows.h"

struct mp_holders {
    struct mp_holders_setup setup;
    GStringChunk *text;
    struct mp_types *types;
    struct mp_loaded_files files;
    struct mp_shapes shapes;
    struct mp_path_names roots, steps;

    /* From mp_holders_read. */
    uint8_t *stale_edges;
    GArray *thread_storage;
};

struct mp_holders *mp_holders_new(const struct mp_holders_setup *setup)
{
    struct mp_holders *holders = g_new0(struct mp_holders, 1);
    holders->setup = *setup;
    holders->text = g_string_chunk_new(1 << 16);
    holders->types = mp_types_new();
    mp_loaded_files_init(&holders->files, setup->layout, setup->modules, setup->pid);
    mp_shapes_init(&holders->shapes, setup->block_count, setup->sample_bytes, setup->accounts,
                   &holders->files, holders->text);
    mp_path_names_init(&holders->roots, holders->text);
    mp_path_names_init(&holders->steps, holders->text);
    return holders;
}

void mp_holders_free(struct mp_holders *holders)
{
    g_free(holders->stale_edges);
    g_clear_pointer(&holders->thread_storage, g_array_unref);
    mp_path_names_destroy(&holders->roots);
    mp_path_names_destroy(&holders->steps);
    mp_shapes_destroy(&holders->shapes);
    mp_loaded_files_destroy(&holders->files);
    mp_types_free(holders->types);
    g_string_chunk_free(holders->text);
    g_free(holders);
}

void mp_holders_see_block(void *data, uint32_t block, const struct mp_slot *slot, const void *bytes,
                          size_t size_bytes)
{
    struct mp_holders *holders = data;
    uint64_t first_word = 0;
    if (size_bytes >= sizeof first_word)
        memcpy(&first_word, bytes, sizeof first_word);
    mp_shapes_see(&holders->shapes, block, slot, first_word);
}

void mp_holders_read(struct mp_holders *holders, struct mp_heap_graph *graph)
{
    for (uint32_t block = 0; block < graph->block_count; block++)
        if (!holders->shapes.of_blocks[block])
            mp_shapes_see(&holders->shapes, block, &graph->blocks[block], 0);
    holders->stale_edges = mp_stale_words_find(graph, &holders->setup.layout->remote);
    holders->thread_storage = mp_root_names_prepare(graph, &holders->files, holders->stale_edges);
}

static uint32_t add_root(struct mp_holders *holders, const char *text, const char *kind)
{
    return mp_path_names_add(&holders->roots, (struct mp_path_name){text, kind, NULL});
}

/* Takes the heap's graph apart. */
static struct mp_pointer_graph name_pointers(struct mp_holders *holders, struct mp_heap_graph *heap,
                                             struct mp_graph_writer *writer)
{
    holders->roots.fallback = add_root(holders, "[other roots]", "global");
    struct mp_stand_in_roots stand_ins = {add_root(holders, "[lost]", "lost"),
                                          add_root(holders, "[unknown]", "unknown")};
    mp_shapes_find_types(&holders->shapes, heap, holders->types);
    mp_graph_columns_of_blocks(writer, heap);
    GArray *root_pointers =
        mp_root_names_give(heap, &holders->files, holders->thread_storage, &holders->shapes, &holders->roots);
    mp_graph_columns_of_edges(writer, heap);

    struct mp_pointer_graph graph = {heap->block_count,
                                     heap->block_count,
                                     g_steal_pointer(&heap->edge_ends),
                                     g_steal_pointer(&heap->targets),
                                     g_steal_pointer(&heap->offsets),
                                     root_pointers};
    mp_steps_label(&graph, holders->stale_edges, &holders->shapes, &holders->steps);
    guint real_count = root_pointers->len;
    mp_claims_settle(&graph, heap->verdicts, stand_ins);
    g_clear_pointer(&heap->verdicts, g_free);
    mp_graph_columns_of_labels(writer, &graph, &holders->shapes, real_count, holders->steps.list->len);
    mp_pointer_graph_close(&graph, holders->roots.list->len);
    return graph;
}

void mp_holders_analyse(struct mp_holders *holders, struct mp_heap_graph *heap, struct mp_store *draft)
{
    int64_t snapshot_id = holders->setup.snapshot_id;
    struct mp_graph_writer *writer = mp_graph_writer_new(draft, snapshot_id, holders->setup.time_ns);
    struct mp_pointer_graph graph = name_pointers(holders, heap, writer);
    struct mp_dominators tree;
    mp_dominators_find(&tree, &graph);

    struct mp_holder_table table;
    mp_holder_table_init(&table, holders->text);
    g_autofree uint32_t *of_blocks = mp_fold_into_holders(
        (struct mp_folding_input){&graph, &tree, &holders->shapes, &holders->roots, &holders->steps}, &table);
    mp_pointer_graph_destroy(&graph);
    mp_holder_rows_write(draft, snapshot_id, &table, &holders->shapes, of_blocks, graph.block_count);
    mp_holder_table_destroy(&table);
    mp_graph_columns_finish(writer, of_blocks, graph.block_count, &holders->steps, &holders->roots);
    mp_loaded_files_write(&holders->files, draft, snapshot_id);
    mp_type_rows_write(draft, snapshot_id, &tree, &holders->shapes, graph.block_count);
    mp_dominators_destroy(&tree);
}
