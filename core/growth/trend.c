#include "core/growth/trend.h"

#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/param.h>

enum { PARTS = 6, RISING_PARTS = 4, RECENT_SHARE = 3 };

void mp_trend_floor(uint64_t *levels, uint32_t count)
{
    for (uint32_t i = count - 1; i > 0; i--)
        levels[i - 1] = MIN(levels[i - 1], levels[i]);
}

static int larger_first(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a < b) - (a > b);
}

/* The rate that the floor reaches in most parts of the time from `first` on, and is still near at the end. */
static double steady_rate(const struct mp_level_samples *series, const uint64_t *floor, uint32_t first)
{
    uint32_t steps = series->count - 1 - first;
    if (steps < PARTS)
        return 0;
    double rates[PARTS];
    for (uint32_t part = 0; part < PARTS; part++) {
        uint32_t from = first + steps * part / PARTS, to = first + steps * (part + 1) / PARTS;
        uint64_t duration_ns = MAX(series->busy_ns[to] - series->busy_ns[from], 1);
        rates[part] = (double)(floor[to] - floor[from]) * 1e9 / (double)duration_ns;
    }
    double last_rate = rates[PARTS - 1];
    qsort(rates, PARTS, sizeof *rates, larger_first);
    return MIN(rates[RISING_PARTS - 1], 2 * last_rate);
}

/*
 * By chance the floor of a saw-tooth rises a little too, and its last tooth never falls. Growth must outweigh
 * what the site held above its floor, leaving out the `spared` highest samples.
 */
static bool outweighs_swings(const struct mp_level_samples *series, const uint64_t *floor, double grown_bytes,
                             uint32_t spared)
{
    double swings[MP_TREND_POINTS];
    for (uint32_t i = 0; i < series->count; i++)
        swings[i] = (double)(series->bytes[i] - floor[i]);
    qsort(swings, series->count, sizeof *swings, larger_first);
    return grown_bytes > 2 * swings[spared];
}

struct mp_trend mp_trend_find(const struct mp_level_samples *series)
{
    struct mp_level_samples lowered = *series;
    const uint64_t *floor = lowered.bytes;
    mp_trend_floor(lowered.bytes, series->count);
    uint32_t last = series->count - 1, first = 0;
    const char *name = "steady";
    double rate = steady_rate(series, floor, first);
    if (!outweighs_swings(series, floor, rate * (double)series->busy_ns[last] / 1e9, last / 4)) {
        name = "recent";
        first = last - last / RECENT_SHARE;
        rate = outweighs_swings(series, floor, (double)(floor[last] - floor[first]), 0)
                   ? steady_rate(series, floor, first)
                   : 0;
    }
    if (rate <= 0)
        return (struct mp_trend){0};
    /* The first part holds the start-up. */
    if (first == 0)
        first = last / PARTS;
    return (struct mp_trend){name, (int64_t)ceil(MIN(rate, 0x1p62)), (int64_t)(floor[last] - floor[first]),
                             (int64_t)series->time_ns[first]};
}
