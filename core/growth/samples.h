/*
 * What growth.c collects, and findings.c judges. There are two rows of samples. Those of the *run* are spread
 * over all of it: when there are too many, every second one goes. Those of the *tail* lie closer, and only
 * the latest are kept.
 */
#ifndef MP_GROWTH_SAMPLES_H
#define MP_GROWTH_SAMPLES_H

#include "core/growth/growth.h"

/* An interval with less than this part of the mean allocations may be idle. */
enum { MP_IDLE_SHARE = 50 };

struct mp_level_change {
    uint64_t time_ns, bytes;
};

/* A site's level at the times when it was seen to change. Most sites have one or two. */
struct mp_level_history {
    struct mp_level_change *changes;
    uint32_t count, room;
    uint32_t id;
    bool is_mapping, is_resident_part;
    struct mp_level_history *resident; /* of a mapping, once it has been measured */
};

struct mp_watched_site {
    const uint64_t *held_bytes;
    uint64_t held_at_sample;
    struct mp_level_history *history; /* NULL until it has held something at a sample */
    uint32_t id;
};

struct mp_growth_sample {
    uint64_t time_ns, heap_bytes, allocation_count;
    uint64_t busy_ns; /* in the tail: the time so far in which the program was not idle */
};

struct mp_sample_row {
    struct mp_growth_sample samples[MP_TREND_POINTS];
    uint32_t count;
    uint64_t due_ns;
};

struct mp_growth {
    struct mp_sample_row run, tail;
    uint64_t interval_ns;         /* of the run */
    struct mp_growth_sample seen; /* when the tail was last due, whether it got a sample or not */
    uint64_t mapping_ns;
    uint64_t run_sample_count, tail_sample_count;
    bool is_written;
    GArray *watched; /* struct mp_watched_site */
    GPtrArray *histories;
};

#endif
