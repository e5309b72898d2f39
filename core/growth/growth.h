/*
 * Finds the sites that keep growing, from a few samples of what each holds. No event pays for it. The
 * collector feeds it as the program runs, and a replay of the capture does so again for a filter.
 */
#ifndef MP_GROWTH_GROWTH_H
#define MP_GROWTH_GROWTH_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "core/growth/trend.h"
#include "core/store/schema/record.h"

/* Its times start at 0. */
struct mp_growth *mp_growth_new(void);
void mp_growth_free(struct mp_growth *growth);

/* From now on it samples `held_bytes`, the level of that site. */
void mp_growth_watch(struct mp_growth *growth, uint32_t site_id, const uint64_t *held_bytes);

/* All levels stand as they did at `time_ns`. Takes a sample if one is due. */
void mp_growth_advance(struct mp_growth *growth, uint64_t time_ns, uint64_t heap_bytes,
                       uint64_t allocation_count);

/* When the next sample is due. */
uint64_t mp_growth_due_ns(const struct mp_growth *growth);

/* Adds a site that maps memory. Its levels are set in order of time, before or after they are sampled. */
struct mp_level_history *mp_growth_add_mapping(struct mp_growth *growth, uint32_t mapping_id);
void mp_growth_set_level(struct mp_growth *growth, struct mp_level_history *history, uint64_t time_ns,
                         uint64_t bytes);

/* The same for how much of it is resident, which is judged if what it has mapped does not grow. */
void mp_growth_set_resident(struct mp_growth *growth, struct mp_level_history *history, uint64_t time_ns,
                            uint64_t bytes);

/* The program mapped or unmapped something then, so it was not idle. */
void mp_growth_note_mapping(struct mp_growth *growth, uint64_t time_ns);

struct mp_growth_finding {
    uint32_t id; /* of a site or a mapping */
    bool is_mapping;
    struct mp_trend trend;
};

/* An array of struct mp_growth_finding, in no order. */
GArray *mp_growth_find(const struct mp_growth *growth);

/* Writes those. */
void mp_growth_write(struct mp_growth *growth, struct mp_store *store);

#endif
