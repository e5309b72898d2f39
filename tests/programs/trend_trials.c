/* Judges random series of each shape, and prints how often each was called steady and recent. */
#include "common.h"
#include "core/growth/trend.h"

enum { TRIALS = 2000, SCALE_BYTES = 1000000 };

static uint64_t seed = 1;

static double uniform(double low, double high)
{
    return low + (high - low) * (double)(next_random(&seed) >> 11) / 0x1p53;
}

static double tooth(double time, double teeth)
{
    return time * teeth - (double)(int64_t)(time * teeth);
}

/* `time` and `knob` run from 0 to 1. */
static double level(const char *shape, double time, double knob)
{
    if (strcmp(shape, "leak") == 0)
        return time;
    if (strcmp(shape, "noisy_leak") == 0)
        return time + uniform(0, 0.05);
    if (strcmp(shape, "leak_after_spike") == 0)
        return time + (time < 0.1 ? 100 : 0);
    if (strcmp(shape, "warm_up") == 0)
        return time < 0.75 * knob ? time : 0.75 * knob;
    if (strcmp(shape, "steps") == 0)
        return (time > knob) + (time > knob * knob) + (time > 0.9);
    if (strcmp(shape, "saw") == 0)
        return tooth(time, 2 + 200 * knob * knob * knob);
    return uniform(1, 2);
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    int steady = 0, recent = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        struct mp_level_samples series = {.count = (uint32_t)uniform(MP_TREND_POINTS / 2.0, MP_TREND_POINTS)};
        double knob = uniform(0, 1);
        for (uint32_t i = 0; i < series.count; i++) {
            double time = (i + uniform(0, 1)) / series.count;
            series.time_ns[i] = series.busy_ns[i] = (uint64_t)(time * 1e9);
            series.bytes[i] = (uint64_t)(level(argv[1], time, knob) * SCALE_BYTES);
        }
        struct mp_trend trend = mp_trend_find(&series);
        steady += trend.name && strcmp(trend.name, "steady") == 0;
        recent += trend.name && strcmp(trend.name, "recent") == 0;
    }
    printf("%g %g\n", (double)steady / TRIALS, (double)recent / TRIALS);
    return 0;
}
