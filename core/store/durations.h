/* Keeps zone_buckets, the histogram of each zone node's durations. */
#ifndef MP_STORE_DURATIONS_H
#define MP_STORE_DURATIONS_H

#include "core/store/rows.h"
#include "core/store/schema/record.h"

struct mp_durations;

struct mp_durations *mp_durations_new(void);
void mp_durations_free(struct mp_durations *durations);

void mp_durations_add(struct mp_durations *durations, const struct mp_zone_batch *batch);

/* Adds what has been counted to the table. */
void mp_durations_flush(struct mp_durations *durations, struct mp_store *store);

#endif
