/* Names each pointer in a block after the member that it lies in, and passes declared types on along them. */
#ifndef MP_HOLDERS_STEPS_H
#define MP_HOLDERS_STEPS_H

#include "core/collector/holders/pointer_graph.h"
#include "core/collector/holders/shapes.h"

/*
 * `graph->labels` comes with the offsets of struct mp_heap_graph, and `stale_edges` is from stale_words.h.
 * `steps` must be empty.
 */
void mp_steps_label(struct mp_pointer_graph *graph, const uint8_t *stale_edges, struct mp_shapes *shapes,
                    struct mp_path_names *steps);

#endif
