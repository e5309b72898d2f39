#include "core/growth/trend.h"

#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    PARTS = 6,
    RISING_PARTS = 4,
    RECENT_SHARE = 3,
    WARM_UP_FACTOR = 4, /* of the whole gain over that in the second half */
    DOUBLINGS = 4,
    LEAST_DOUBLING_STEPS = 6, /* that the last two take: any floor has rises that are closer */
    NOISE_SHARE = 100,        /* of the largest rise: less is no doubling */
    TRICKLE_SHARE = 10000,    /* of the level: less is no steady growth */
    LEAST_LATE_STEPS = 8,
    LEAST_LATE_BYTES = 4096,
};

/* Some samples with their floor. */
struct floored {
    const struct mp_level_samples *samples;
    uint64_t floor[MP_TREND_POINTS];
    uint32_t last;
};

void mp_trend_floor(uint64_t *levels, uint32_t count)
{
    for (uint32_t i = count; i-- > 1;)
        levels[i - 1] = MIN(levels[i - 1], levels[i]);
}

static struct floored with_floor(const struct mp_level_samples *samples)
{
    struct floored series = {.samples = samples, .last = samples->count - 1};
    for (uint32_t i = 0; i < samples->count; i++)
        series.floor[i] = samples->bytes[i];
    mp_trend_floor(series.floor, samples->count);
    return series;
}

static double gain_since(const struct floored *series, uint32_t first)
{
    return (double)(series->floor[series->last] - series->floor[first]);
}

static struct mp_trend trend_since(const struct floored *series, uint32_t first, const char *name,
                                   double rate)
{
    const uint64_t *time_ns = series->samples->time_ns;
    return (struct mp_trend){name, (int64_t)ceil(MIN(rate, 0x1p62)),
                             (int64_t)MIN(gain_since(series, first), 0x1p62), (int64_t)time_ns[first],
                             (int64_t)time_ns[series->last]};
}

static int larger_first(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a < b) - (a > b);
}

/* How fast the floor rises in each part of the time from `first` on. All 0 if there are too few samples. */
static void find_rates(const struct floored *series, uint32_t first, double rates[PARTS])
{
    const uint64_t *busy_ns = series->samples->busy_ns;
    uint32_t steps = series->last - first;
    for (uint32_t part = 0; part < PARTS; part++) {
        uint32_t from = first + steps * part / PARTS, to = first + steps * (part + 1) / PARTS;
        double duration_ns = (double)MAX(busy_ns[to] - busy_ns[from], 1);
        rates[part] =
            steps < PARTS ? 0 : (double)(series->floor[to] - series->floor[from]) * 1e9 / duration_ns;
    }
}

/* As a cache does while it fills: each of the last parts is clearly slower than the one before. */
static bool is_levelling_off(const struct floored *series)
{
    double rates[PARTS];
    find_rates(series, 0, rates);
    for (uint32_t part = PARTS / 2; part < PARTS; part++)
        if (rates[part] >= rates[part - 1] * 2 / 3)
            return false;
    return true;
}

/* The rate that the floor reaches in most parts of the time from `first` on, and is still near at the end. */
static double steady_rate(const struct floored *series, uint32_t first)
{
    double rates[PARTS];
    find_rates(series, first, rates);
    double last_rate = rates[PARTS - 1];
    qsort(rates, PARTS, sizeof *rates, larger_first);
    return MIN(rates[RISING_PARTS - 1], 2 * last_rate);
}

/*
 * By chance the floor of a saw-tooth rises a little too, and its last tooth never falls. Growth must outweigh
 * what the site held above its floor from `first` on, leaving out the `spared` highest samples.
 */
static bool outweighs_swings(const struct floored *series, uint32_t first, double grown_bytes,
                             uint32_t spared)
{
    uint32_t count = 0;
    for (uint32_t i = first; i <= series->last; i++)
        count += 2 * (double)(series->samples->bytes[i] - series->floor[i]) >= grown_bytes;
    return count <= spared;
}

/*
 * The parts that a warm-up fills say nothing about what follows it, and after one a level that only wanders
 * would need few chance rises. So the second half must then show growth by itself.
 */
static bool outlasts_warm_up(const struct floored *series)
{
    uint32_t middle = series->last / 2;
    double gain = gain_since(series, middle);
    return gain_since(series, 0) < WARM_UP_FACTOR * gain || outweighs_swings(series, middle, gain * 2 / 3, 1);
}

static struct mp_trend find_steady(const struct floored *series)
{
    double rate = steady_rate(series, 0);
    double grown_bytes = rate * (double)series->samples->busy_ns[series->last] / 1e9;
    if (grown_bytes < (double)series->floor[series->last] / TRICKLE_SHARE ||
        !outweighs_swings(series, 0, grown_bytes, series->last / 4) || !outlasts_warm_up(series))
        return (struct mp_trend){0};
    /* The first part holds the start-up. */
    return trend_since(series, series->last / PARTS, "steady", rate);
}

static struct mp_trend find_recent(const struct floored *series)
{
    uint32_t first = series->last - series->last / RECENT_SHARE;
    double rate = steady_rate(series, first);
    if (rate <= 0 || !outweighs_swings(series, 0, gain_since(series, first), 0))
        return (struct mp_trend){0};
    return trend_since(series, first, "recent", rate);
}

static double rise_at(const struct floored *series, uint32_t index)
{
    return (double)(series->floor[index] - (index ? series->floor[index - 1] : 0));
}

/* The last samples at which the floor rose by more than noise, the latest first. False if too few. */
static bool find_rises(const struct floored *series, uint32_t rises[DOUBLINGS])
{
    double largest = 0;
    for (uint32_t i = 1; i <= series->last; i++)
        largest = MAX(largest, rise_at(series, i));
    uint32_t count = 0;
    for (uint32_t i = series->last + 1; i-- > 0 && count < DOUBLINGS;)
        if (rise_at(series, i) > largest / NOISE_SHARE)
            rises[count++] = i;
    return count == DOUBLINGS;
}

/* A buffer that is filled at an even pace takes longer for each rise, by the factor by which it grows. */
static bool is_overdue(const uint64_t *time_ns, const uint32_t *rises, uint64_t end_ns, double factor)
{
    double wait_ns = (double)(time_ns[rises[0]] - time_ns[rises[1] - 1]);
    return (double)(end_ns - time_ns[rises[0]]) > 1.25 * factor * wait_ns;
}

/* One buffer that grows by a factor whenever it is full rises too seldom to look steady. */
static struct mp_trend find_doubling(const struct floored *series)
{
    const struct mp_level_samples *samples = series->samples;
    uint32_t rises[DOUBLINGS];
    if (!find_rises(series, rises))
        return (struct mp_trend){0};
    double bytes[DOUBLINGS];
    for (uint32_t i = 0; i < DOUBLINGS; i++)
        bytes[i] = rise_at(series, rises[i]);
    double factor = bytes[0] / bytes[1], factor_before = bytes[1] / bytes[2];
    /* Where only its own rises made samples busy, busy time says nothing of when the next is due. */
    bool was_loaded = series->last >= 3 * DOUBLINGS;
    if (was_loaded && rises[0] - rises[2] < LEAST_DOUBLING_STEPS)
        return (struct mp_trend){0};
    bool has_stopped =
        is_overdue(samples->time_ns, rises, samples->time_ns[series->last] + samples->idle_ns, factor) &&
        (!was_loaded || is_overdue(samples->busy_ns, rises, samples->busy_ns[series->last], factor));
    if (factor < 1.2 || fabs(factor - factor_before) > factor / 5 || bytes[3] > bytes[2] || has_stopped ||
        !outweighs_swings(series, 0, bytes[0], 2))
        return (struct mp_trend){0};
    /* The room that the rise before had added was filled by the time of the latest. */
    const uint64_t *time_ns = was_loaded ? samples->busy_ns : samples->time_ns;
    double rate = bytes[1] * 1e9 / (double)MAX(time_ns[rises[0]] - time_ns[rises[1]], 1);
    return trend_since(series, rises[DOUBLINGS - 1], "doubling", rate);
}

struct mp_trend mp_trend_find(const struct mp_level_samples *run)
{
    struct floored series = with_floor(run);
    if (is_levelling_off(&series))
        return (struct mp_trend){0};
    struct mp_trend trend = find_doubling(&series);
    if (!trend.name)
        trend = find_steady(&series);
    return trend.name ? trend : find_recent(&series);
}

/* What it had gained by the tail's sample `first`, in as long a time as has passed since. */
static double gain_before(const struct floored *run, const struct floored *tail, uint32_t first)
{
    uint64_t first_ns = tail->samples->time_ns[first],
             length_ns = tail->samples->time_ns[tail->last] - first_ns;
    uint32_t index = run->last;
    while (index > 0 && run->samples->time_ns[index] + length_ns > first_ns)
        index--;
    return (double)tail->floor[first] - (double)run->floor[index];
}

struct mp_trend mp_trend_find_late(const struct mp_level_samples *run, const struct mp_level_samples *tail)
{
    if (tail->count <= LEAST_LATE_STEPS)
        return (struct mp_trend){0};
    struct floored whole = with_floor(run), end = with_floor(tail);
    for (uint32_t steps = end.last; steps >= LEAST_LATE_STEPS; steps = steps * 4 / 5) {
        uint32_t first = end.last - steps;
        double gain = gain_since(&end, first), rate = gain < LEAST_LATE_BYTES ? 0 : steady_rate(&end, first);
        if (rate > 0 && gain > 1.25 * gain_before(&whole, &end, first) &&
            outweighs_swings(&end, 0, gain, 0) && outweighs_swings(&whole, 0, gain, 0)) {
            while (end.floor[first + 1] == end.floor[first])
                first++;
            return trend_since(&end, first, "recent", MAX(rate, steady_rate(&end, first)));
        }
    }
    return (struct mp_trend){0};
}
