#include "core/collector/ledger/timeline.h"

#include "core/collector/ledger/accounts.h"
#include "core/collector/ledger/growth.h"

enum { FIRST_INTERVAL_NS = 1000000, MAX_INTERVALS = 1024, MIN_INTERVALS = 32, MAX_ROWS = 32768 };

struct level {
    uint64_t live, peak;
};

void mp_timeline_init(struct mp_ledger *ledger)
{
    ledger->interval_end_ns = ledger->interval_ns = FIRST_INTERVAL_NS;
}

/* By pool id, where 0 is the whole heap. A pool's intervals from before it existed are zero. */
static struct mp_gauge *gauge_of(struct mp_ledger *ledger, guint pool_id)
{
    struct mp_gauge *gauge =
        pool_id ? &((struct mp_pool *)ledger->pools->pdata[pool_id - 1])->gauge : &ledger->heap;
    if (!gauge->intervals)
        gauge->intervals = g_array_new(false, true, sizeof(struct level));
    g_array_set_size(gauge->intervals, (guint)ledger->interval_count);
    return gauge;
}

static struct level current_level(const struct mp_gauge *gauge)
{
    return (struct level){gauge->held, MAX(gauge->interval_peak, gauge->held)};
}

static void halve(struct mp_ledger *ledger)
{
    for (guint pool_id = 0; pool_id <= ledger->pools->len; pool_id++) {
        struct level *levels = (struct level *)gauge_of(ledger, pool_id)->intervals->data;
        for (size_t i = 0; i < ledger->interval_count / 2; i++)
            levels[i] =
                (struct level){levels[2 * i + 1].live, MAX(levels[2 * i].peak, levels[2 * i + 1].peak)};
    }
    ledger->interval_count /= 2;
    ledger->interval_ns *= 2;
    ledger->intervals_written = 0;
}

void mp_timeline_advance(struct mp_ledger *ledger, uint64_t time_ns)
{
    uint64_t limit = CLAMP(MAX_ROWS / (ledger->pools->len + 1), MIN_INTERVALS, MAX_INTERVALS);
    while (time_ns > ledger->interval_end_ns) {
        mp_growth_advance(ledger, ledger->interval_end_ns);
        for (guint pool_id = 0; pool_id <= ledger->pools->len; pool_id++) {
            struct mp_gauge *gauge = gauge_of(ledger, pool_id);
            struct level level = current_level(gauge);
            g_array_append_val(gauge->intervals, level);
            gauge->interval_peak = 0;
        }
        if (++ledger->interval_count >= limit && ledger->interval_count % 2 == 0)
            halve(ledger);
        ledger->interval_end_ns = (ledger->interval_count + 1) * ledger->interval_ns;
    }
}

static void write_level(struct mp_store *store, guint pool_id, uint64_t time_ns, struct level level)
{
    mp_store_row(store, "REPLACE INTO pool_intervals VALUES (?, ?, ?, ?)", "iiii", (int64_t)pool_id, time_ns,
                 level.live, level.peak);
}

void mp_timeline_write(struct mp_ledger *ledger, uint64_t time_ns)
{
    for (guint pool_id = 0; pool_id <= ledger->pools->len; pool_id++) {
        const struct mp_gauge *gauge = gauge_of(ledger, pool_id);
        /* The last row was of an unfinished interval. */
        mp_store_row(ledger->store, "DELETE FROM pool_intervals WHERE pool_id = ? AND time_ns > ?", "ii",
                     (int64_t)pool_id, ledger->intervals_written * ledger->interval_ns);
        for (uint64_t i = ledger->intervals_written; i < ledger->interval_count; i++)
            write_level(ledger->store, pool_id, (i + 1) * ledger->interval_ns,
                        g_array_index(gauge->intervals, struct level, i));
        write_level(ledger->store, pool_id, time_ns, current_level(gauge));
    }
    ledger->intervals_written = ledger->interval_count;
}
