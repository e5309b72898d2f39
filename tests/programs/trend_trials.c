/* Judges random series of one shape, and prints how often it was called steady, doubling and recent. */
#include <math.h>
#include <sys/param.h>

#include "common.h"
#include "core/growth/trend.h"

enum { TRIALS = 2000, SCALE_BYTES = 1000000, TAIL_DENSITY = 8, WANDER_STEPS = 1000 };

static uint64_t seed = 1;
static const char *shape;

static double uniform(double low, double high)
{
    return low + (high - low) * (double)(next_random(&seed) >> 11) / 0x1p53;
}

static double tooth(double time, double teeth)
{
    return time * teeth - floor(time * teeth);
}

/* The room of a buffer that grows by `factor` when it is full. */
static double room_for(double used, double factor, double knob)
{
    return pow(factor, ceil(log(MAX(used, 1e-4)) / log(factor) + knob) - knob);
}

/* A level that wanders about 0 by about 1, as that of a pool of blocks which are replaced at random does. */
static double wander[WANDER_STEPS + 1];

static void new_wander(void)
{
    double memory = exp(-1 / (WANDER_STEPS * uniform(0.002, 0.06)));
    for (int i = 0; i <= WANDER_STEPS; i++)
        wander[i] = i ? memory * wander[i - 1] + sqrt(3 * (1 - memory * memory)) * uniform(-1, 1) : 0;
}

static int is(const char *name)
{
    return strcmp(shape, name) == 0;
}

/* `time` and `knob` run from 0 to 1. */
static double level(double time, double knob)
{
    if (is("leak"))
        return time;
    if (is("noisy_leak"))
        return time + uniform(0, 0.05);
    if (is("leak_after_spike"))
        return time + (time < 0.1 ? 100 : 0);
    if (is("leak_after_warm_up"))
        return time + 100 * MIN(time, 0.3 * knob);
    if (is("late_leak"))
        return MAX(time - (0.95 - 0.35 * knob), 0);
    if (is("late_leak_in_traffic"))
        return MAX(time - 0.95, 0) + uniform(0, 0.004) + 10 * MIN(time, 0.3 * knob);
    if (is("doubling"))
        return room_for(time, 2, knob);
    if (is("doubling_by_halves"))
        return 0.5 + room_for(time, 1.5, knob);
    if (is("doubling_warm_up"))
        return room_for(MIN(time, 0.25), 2, knob);
    if (is("doubling_saw"))
        return room_for(tooth(time, 2 + 200 * knob * knob * knob), 2, 0);
    if (is("warm_up"))
        return MIN(time, 0.75 * knob);
    if (is("filling_cache"))
        return 1 - exp(-time / (0.02 + 0.15 * knob));
    if (is("pool"))
        return 50 + wander[(int)(time * WANDER_STEPS)];
    if (is("pool_after_warm_up"))
        return (50 + wander[(int)(time * WANDER_STEPS)]) * MIN(time / (0.01 + 0.5 * knob), 1);
    if (is("leak_in_pool"))
        return 50 + wander[(int)(time * WANDER_STEPS)] + 20 * time;
    if (is("leak_in_warmed_pool"))
        return (50 + wander[(int)(time * WANDER_STEPS)]) * MIN(time / (0.01 + 0.4 * knob), 1) + 20 * time;
    if (is("steps"))
        return (time > knob) + (time > knob * knob) + (time > 0.9);
    if (is("even_steps"))
        return floor(MIN(time * (5 + 5 * knob), 3)) + (time > 0.7);
    if (is("saw"))
        return tooth(time, 2 + 200 * knob * knob * knob);
    CHECK(is("noise"));
    return uniform(1, 2);
}

/* The last `count` samples of a row that has `whole_count` in the whole run. */
static struct mp_level_samples sample(uint32_t count, uint32_t whole_count, double knob)
{
    struct mp_level_samples series = {.count = count};
    for (uint32_t i = 0; i < count; i++) {
        double time = (whole_count - count + i + uniform(0, 1)) / whole_count;
        series.time_ns[i] = series.busy_ns[i] = (uint64_t)(time * 1e9);
        series.bytes[i] = (uint64_t)(level(time, knob) * SCALE_BYTES);
    }
    return series;
}

int main(int argc, char **argv)
{
    static const char *const names[] = {"steady", "doubling", "recent"};
    CHECK(argc == 2);
    shape = argv[1];
    int counts[3] = {0};
    for (int trial = 0; trial < TRIALS; trial++) {
        uint32_t count = (uint32_t)uniform(MP_TREND_POINTS / 2.0, MP_TREND_POINTS);
        double knob = uniform(0, 1);
        new_wander();
        struct mp_level_samples run = sample(count, count, knob);
        struct mp_level_samples tail = sample(MP_TREND_POINTS, count * TAIL_DENSITY, knob);
        struct mp_trend trend = mp_trend_find(&run);
        if (!trend.name)
            trend = mp_trend_find_late(&run, &tail);
        for (int i = 0; i < 3; i++)
            counts[i] += trend.name && strcmp(trend.name, names[i]) == 0;
    }
    printf("%g %g %g\n", (double)counts[0] / TRIALS, (double)counts[1] / TRIALS, (double)counts[2] / TRIALS);
    return 0;
}
