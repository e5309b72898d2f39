/* Tells growth from a warm-up, a step or a saw-tooth. */
#ifndef MP_GROWTH_TREND_H
#define MP_GROWTH_TREND_H

#include <stdint.h>

enum { MP_TREND_POINTS = 64 };

struct mp_level_samples {
    uint32_t count;
    uint64_t time_ns[MP_TREND_POINTS];
    uint64_t busy_ns[MP_TREND_POINTS]; /* the time so far that rates count */
    uint64_t bytes[MP_TREND_POINTS];
    uint64_t idle_ns; /* after the last sample */
};

struct mp_trend {
    const char *name; /* steady, doubling, recent, or NULL if it does not grow */
    int64_t bytes_per_s;
    int64_t grown_bytes, since_ns, until_ns;
};

/* Lowers each level to its *floor*, the least that follows it: the bytes that were never given back. */
void mp_trend_floor(uint64_t *levels, uint32_t count);

/* `run` is spread over the whole run. */
struct mp_trend mp_trend_find(const struct mp_level_samples *run);

/* Growth that began too late for that. `tail` has the end of the run in closer samples. */
struct mp_trend mp_trend_find_late(const struct mp_level_samples *run, const struct mp_level_samples *tail);

#endif
