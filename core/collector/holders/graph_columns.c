#include "core/collector/holders/graph_columns.h"

/* `value` is an expression of `i`. */
#define WRITE_COLUMN(writer, column, count, value) \
    do { \
        mp_graph_writer_begin(writer, column); \
        for (uint32_t i = 0, count_ = (count); i < count_; i++) \
            mp_graph_writer_put(writer, value); \
    } while (0)

void mp_graph_columns_of_blocks(struct mp_graph_writer *writer, const struct mp_heap_graph *graph)
{
    const struct mp_slot *blocks = graph->blocks;
    WRITE_COLUMN(writer, MP_GRAPH_ID, graph->block_count, mp_block_id(&blocks[i].block));
    WRITE_COLUMN(writer, MP_GRAPH_ADDRESS, graph->block_count, blocks[i].key);
    WRITE_COLUMN(writer, MP_GRAPH_SIZE, graph->block_count, mp_block_size(&blocks[i].block));
    WRITE_COLUMN(writer, MP_GRAPH_ACCOUNT_ID, graph->block_count, blocks[i].block.account_id);
}

void mp_graph_columns_of_edges(struct mp_graph_writer *writer, const struct mp_heap_graph *graph)
{
    const struct mp_verdict *verdicts = graph->verdicts;
    uint32_t edge_count = graph->edge_ends[graph->block_count];
    WRITE_COLUMN(writer, MP_GRAPH_VERDICT, graph->block_count,
                 (uint32_t)verdicts[i].group << MP_GRAPH_KIND_BITS | verdicts[i].kind);
    WRITE_COLUMN(writer, MP_GRAPH_EDGE_COUNT, graph->block_count,
                 graph->edge_ends[i + 1] - graph->edge_ends[i]);
    WRITE_COLUMN(writer, MP_GRAPH_TARGET, edge_count, graph->targets[i]);
    WRITE_COLUMN(writer, MP_GRAPH_OFFSET, edge_count, graph->offsets[i] & MP_EDGE_MAX_OFFSET);
}

static uint32_t stored_label(uint32_t name, uint32_t label)
{
    return name << 1 | (mp_label_claim(label) == MP_CLAIM_NONE);
}

void mp_graph_columns_of_labels(struct mp_graph_writer *writer, const struct mp_pointer_graph *graph,
                                const struct mp_shapes *shapes, guint root_pointer_count, uint32_t step_count)
{
    const struct mp_root_pointer *pointers = (const struct mp_root_pointer *)graph->root_pointers->data;
    WRITE_COLUMN(writer, MP_GRAPH_TYPE_ID, graph->block_count, mp_shape_of(shapes, i)->type_id);
    WRITE_COLUMN(writer, MP_GRAPH_LABEL, graph->edge_starts[graph->block_count],
                 stored_label(mp_label_step(graph->labels[i]), graph->labels[i]));
    WRITE_COLUMN(writer, MP_GRAPH_ROOT_LABEL, root_pointer_count,
                 stored_label(step_count + pointers[i].root, pointers[i].label));
    WRITE_COLUMN(writer, MP_GRAPH_ROOT_TARGET, root_pointer_count, pointers[i].block);
}

static void add_texts(GPtrArray *texts, const struct mp_path_names *names)
{
    for (guint i = 0; i < names->list->len; i++)
        g_ptr_array_add(texts, (void *)mp_path_name_at(names, i)->text);
}

void mp_graph_columns_finish(struct mp_graph_writer *writer, const uint32_t *holders, uint32_t block_count,
                             const struct mp_path_names *steps, const struct mp_path_names *roots)
{
    WRITE_COLUMN(writer, MP_GRAPH_HOLDER, block_count, holders[i]);
    g_autoptr(GPtrArray) texts = g_ptr_array_new();
    add_texts(texts, steps);
    add_texts(texts, roots);
    mp_graph_writer_finish(writer, texts);
}
