/* Writes each column of the stored graph as soon as it is known, so that its array can be freed or reused. */
#ifndef MP_HOLDERS_GRAPH_COLUMNS_H
#define MP_HOLDERS_GRAPH_COLUMNS_H

#include "core/collector/holders/pointer_graph.h"
#include "core/collector/holders/shapes.h"
#include "core/collector/scan/heap_graph.h"
#include "core/store/graph_writer.h"

void mp_graph_columns_of_blocks(struct mp_graph_writer *writer, const struct mp_heap_graph *graph);
void mp_graph_columns_of_edges(struct mp_graph_writer *writer, const struct mp_heap_graph *graph);

/* With the types, and the first `root_pointer_count` of the roots' pointers. Roots' names follow the steps'.
 */
void mp_graph_columns_of_labels(struct mp_graph_writer *writer, const struct mp_pointer_graph *graph,
                                const struct mp_shapes *shapes, guint root_pointer_count,
                                uint32_t step_count);

/* Frees the writer. */
void mp_graph_columns_finish(struct mp_graph_writer *writer, const uint32_t *holders, uint32_t block_count,
                             const struct mp_path_names *steps, const struct mp_path_names *roots);

#endif
