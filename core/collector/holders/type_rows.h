/* Adds up the blocks of each type, and what they retain. */
#ifndef MP_HOLDERS_TYPE_ROWS_H
#define MP_HOLDERS_TYPE_ROWS_H

#include "core/collector/holders/dominators.h"
#include "core/collector/holders/shapes.h"

void mp_type_rows_write(struct mp_store *draft, int64_t snapshot_id, const struct mp_dominators *tree,
                        const struct mp_shapes *shapes, uint32_t block_count);

#endif
