/* Adds up the holders' blocks, and writes the largest holders. */
#ifndef MP_HOLDERS_HOLDER_ROWS_H
#define MP_HOLDERS_HOLDER_ROWS_H

#include "core/collector/holders/holder_table.h"
#include "core/collector/holders/shapes.h"

/* `holders` comes with each block's index into `table`, and leaves with its number for mp_holder_id. */
void mp_holder_rows_write(struct mp_store *draft, int64_t snapshot_id, struct mp_holder_table *table,
                          const struct mp_shapes *shapes, uint32_t *holders, uint32_t block_count);

#endif
