/*
 * Which pages a process's heap lies in. Each function costs time for each region of the table of blocks, but
 * hardly for each block. Sets are those of address_set.h.
 */
#ifndef MP_COLLECTOR_BLOCK_PAGES_H
#define MP_COLLECTOR_BLOCK_PAGES_H

#include "core/collector/heap/blocks.h"

/* An array of struct mp_span, one for each large block, in no order. */
GArray *mp_blocks_list_large(const struct mp_blocks *blocks);

/* Appends, in no order, where the blocks that are not large lie or may have lain. */
void mp_blocks_list_regions(const struct mp_blocks *blocks, GArray *set);

/* Removes the same addresses from a sorted set. */
void mp_blocks_remove_regions(const struct mp_blocks *blocks, GArray *set);

/* The bytes of the blocks that are not large, outside `resident`. In a large heap it is an estimate. */
uint64_t mp_blocks_small_bytes_outside(const struct mp_blocks *blocks, const GArray *resident);

#endif
