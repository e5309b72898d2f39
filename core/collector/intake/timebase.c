#include "core/collector/intake/timebase.h"

#include <glib.h>
#include <string.h>

enum { ANCHOR_INTERVAL_NS = 100000000, ATTEMPTS = 3 };

static bool kernel_trusts_counter(void)
{
    g_autofree char *source = NULL;
    g_file_get_contents("/sys/devices/system/clocksource/clocksource0/current_clocksource", &source, NULL,
                        NULL);
    if (!source)
        return false;
    return strcmp(g_strchomp(source), MP_COUNTER_CLOCKSOURCE) == 0;
}

/* The tightest of a few pairs of readings, since the thread may be interrupted between the two clocks. */
static struct mp_time_anchor read_clocks(const struct mp_timebase *timebase)
{
    struct mp_time_anchor best = {0};
    uint64_t best_gap = UINT64_MAX;
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        uint64_t before = mp_stamp(timebase->clock | MP_CLOCK_FENCED);
        uint64_t monotonic_ns = mp_monotonic_ns();
        uint64_t gap = mp_stamp(timebase->clock | MP_CLOCK_FENCED) - before;
        if (gap < best_gap) {
            best_gap = gap;
            best = (struct mp_time_anchor){before + gap / 2,
                                           (int64_t)(monotonic_ns - timebase->zero_monotonic_ns)};
        }
    }
    return best;
}

void mp_timebase_init(struct mp_timebase *timebase)
{
    *timebase = (struct mp_timebase){.clock = kernel_trusts_counter() ? 0 : MP_CLOCK_SYSTEM};
    timebase->zero_monotonic_ns = mp_monotonic_ns();
    timebase->older = timebase->anchor = read_clocks(timebase);
}

uint64_t mp_timebase_now(struct mp_timebase *timebase)
{
    struct mp_time_anchor now = read_clocks(timebase);
    if (now.ns - timebase->anchor.ns > ANCHOR_INTERVAL_NS) {
        timebase->older = timebase->anchor;
        timebase->anchor = now;
    }
    int64_t stamps = (int64_t)(now.stamp - timebase->older.stamp);
    if (stamps > 0)
        timebase->ns_per_stamp = (int64_t)(((__int128)(now.ns - timebase->older.ns) << 40) / stamps);
    return mp_stamp(timebase->clock | MP_CLOCK_FENCED);
}
