/* Gives each block its holder. */
#ifndef MP_HOLDERS_FOLDING_H
#define MP_HOLDERS_FOLDING_H

#include "core/collector/holders/dominators.h"
#include "core/collector/holders/holder_table.h"
#include "core/collector/holders/shapes.h"

struct mp_folding_input {
    const struct mp_pointer_graph *graph;
    const struct mp_dominators *tree;
    const struct mp_shapes *shapes;
    const struct mp_path_names *roots, *steps;
};

/* Returns an index into `table` for each block. Free that with g_free. */
uint32_t *mp_fold_into_holders(struct mp_folding_input input, struct mp_holder_table *table);

#endif
