/* What the declared type of a pointer says of the block that it leads to. */
#ifndef MP_HOLDERS_DECLARATIONS_H
#define MP_HOLDERS_DECLARATIONS_H

#include "core/collector/holders/shapes.h"

/*
 * Tells it what a pointer to the start of a block is declared to point to. With `is_certain`, that is a
 * container's elements. True if the block has got its first struct mp_type, or one for more than a prefix.
 */
bool mp_shapes_declare(struct mp_shapes *shapes, uint32_t block, const struct mp_type *type, bool is_certain);

#endif
