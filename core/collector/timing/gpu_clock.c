#include "core/collector/timing/gpu_clock.h"

enum { MIN_SPACING_NS = 20000000, JITTER_NS = 10000000, MAX_READINGS = 8192 };

/* The program's numbers may be anything, and sums of a few results must not overflow. */
static int64_t to_integer(double value)
{
    return (int64_t)(CLAMP(value, -0x1p60, 0x1p60) + (value < 0 ? -0.5 : 0.5));
}

static struct mp_gpu_reading reading_at(const struct mp_gpu_clock *clock, guint index)
{
    return g_array_index(clock->readings, struct mp_gpu_reading, index);
}

static double ticks_between(uint64_t from, uint64_t to)
{
    return (double)(int64_t)(to - from);
}

static double tick_ns_between(struct mp_gpu_reading from, struct mp_gpu_reading to)
{
    return (double)(to.ns - from.ns) / ticks_between(from.ticks, to.ticks);
}

void mp_gpu_clock_init(struct mp_gpu_clock *clock, double tick_ns, uint32_t valid_bits)
{
    *clock = (struct mp_gpu_clock){tick_ns, tick_ns, valid_bits,
                                   g_array_new(false, false, sizeof(struct mp_gpu_reading))};
}

void mp_gpu_clock_destroy(struct mp_gpu_clock *clock)
{
    g_array_unref(clock->readings);
}

void mp_gpu_clock_restart(struct mp_gpu_clock *clock, struct mp_gpu_reading reading)
{
    g_array_set_size(clock->readings, 0);
    g_array_append_val(clock->readings, reading);
}

struct mp_gpu_reading mp_gpu_clock_latest(const struct mp_gpu_clock *clock)
{
    return reading_at(clock, clock->readings->len - 1);
}

uint64_t mp_gpu_clock_unwrap(const struct mp_gpu_clock *clock, uint64_t ticks, int64_t near_ns)
{
    struct mp_gpu_reading latest = mp_gpu_clock_latest(clock);
    uint64_t expected = latest.ticks + (uint64_t)to_integer((double)(near_ns - latest.ns) / clock->tick_ns);
    uint32_t unused_bits = 64 - clock->valid_bits;
    return expected + (uint64_t)((int64_t)((ticks - expected) << unused_bits) >> unused_bits);
}

bool mp_gpu_clock_has_jumped(const struct mp_gpu_clock *clock, struct mp_gpu_reading reading)
{
    int64_t error_ns =
        mp_gpu_clock_ns(clock, mp_gpu_clock_unwrap(clock, reading.ticks, reading.ns)) - reading.ns;
    int64_t elapsed_ns = reading.ns - mp_gpu_clock_latest(clock).ns;
    return ABS(error_ns) > JITTER_NS + ABS(elapsed_ns) / 4;
}

bool mp_gpu_clock_add(struct mp_gpu_clock *clock, struct mp_gpu_reading reading)
{
    struct mp_gpu_reading latest = mp_gpu_clock_latest(clock);
    reading.ticks = mp_gpu_clock_unwrap(clock, reading.ticks, reading.ns);
    if (reading.ns - latest.ns < MIN_SPACING_NS || ticks_between(latest.ticks, reading.ticks) <= 0)
        return false;
    if (clock->readings->len == MAX_READINGS)
        g_array_remove_range(clock->readings, 0, MAX_READINGS / 2);
    g_array_append_val(clock->readings, reading);
    clock->tick_ns = tick_ns_between(reading_at(clock, 0), reading);
    return true;
}

int64_t mp_gpu_clock_ns(const struct mp_gpu_clock *clock, uint64_t unwrapped_ticks)
{
    /* Timestamps are nearly always recent, so the search from the end is short. */
    guint index = clock->readings->len - 1;
    while (index > 0 && ticks_between(reading_at(clock, index).ticks, unwrapped_ticks) < 0)
        index--;
    struct mp_gpu_reading from = reading_at(clock, index);
    double ticks = ticks_between(from.ticks, unwrapped_ticks);
    bool is_between = ticks >= 0 && index + 1 < clock->readings->len;
    double tick_ns = is_between ? tick_ns_between(from, reading_at(clock, index + 1)) : clock->tick_ns;
    return from.ns + to_integer(ticks * tick_ns);
}
