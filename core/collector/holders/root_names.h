/* Names the pointers from outside the heap: after a variable and its member, or else after where they lie. */
#ifndef MP_HOLDERS_ROOT_NAMES_H
#define MP_HOLDERS_ROOT_NAMES_H

#include "core/collector/holders/shapes.h"
#include "core/collector/scan/heap_graph.h"

/*
 * While the process can be read: opens the files that will name them, and adds the roots in thread-local
 * storage that the loader has put on the heap. Returns an array of struct mp_thread_storage.
 */
GArray *mp_root_names_prepare(struct mp_heap_graph *graph, const struct mp_loaded_files *files,
                              uint8_t *stale_edges);

/*
 * Adds to `names`, passes declared types on to `shapes`, and returns an array of struct mp_root_pointer. It
 * frees the graph's blocks and roots as soon as it can.
 */
GArray *mp_root_names_give(struct mp_heap_graph *graph, const struct mp_loaded_files *files,
                           const GArray *storage, struct mp_shapes *shapes, struct mp_path_names *names);

#endif
