/* Finds the sites that keep growing, from a few samples of what each holds. No event pays for it. */
#ifndef MP_GROWTH_GROWTH_H
#define MP_GROWTH_GROWTH_H

#include <stdint.h>

#include "core/store/record.h"

struct mp_growth *mp_growth_new(void);

/* From now on it samples `held_bytes`, the level of that site. */
void mp_growth_watch(struct mp_growth *growth, uint32_t site_id, const uint64_t *held_bytes);

/* All levels stand as they did at `time_ns`. Takes a sample if one is due. */
void mp_growth_advance(struct mp_growth *growth, uint64_t time_ns, uint64_t heap_bytes,
                       uint64_t allocation_count);

void mp_growth_write(struct mp_growth *growth, struct mp_store *store);

#endif
