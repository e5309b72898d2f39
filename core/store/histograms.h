/* Keeps size_buckets and zone_buckets. Errors are left in `statements`. */
#ifndef MP_STORE_HISTOGRAMS_H
#define MP_STORE_HISTOGRAMS_H

#include "core/store/rows.h"
#include "core/store/statements.h"

struct mp_histograms;

struct mp_histograms *mp_histograms_new(struct mp_statements *statements);
void mp_histograms_free(struct mp_histograms *histograms);

void mp_histograms_add_allocations(struct mp_histograms *histograms, const struct mp_allocation_batch *batch);
void mp_histograms_add_zones(struct mp_histograms *histograms, const struct mp_zone_batch *batch);

/* Follows blocks to their new pools. The blocks must be written by now, and these moves not yet. */
void mp_histograms_move(struct mp_histograms *histograms, const struct mp_change_row *moves, uint32_t count);

/* Adds what has been counted to the tables. The accounts and their sites must be written by now. */
void mp_histograms_flush(struct mp_histograms *histograms);

#endif
