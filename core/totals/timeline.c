#include "core/totals/timeline.h"

#include "core/store/schema/heap.h"

enum { FIRST_INTERVAL_NS = 1000000, MAX_INTERVALS = 1024, MIN_INTERVALS = 32, MAX_ROWS = 32768 };

struct interval {
    uint64_t live, peak;
};

struct mp_timeline {
    struct mp_gauge *heap;
    const struct mp_pool_table *pools;
    GPtrArray *intervals; /* by pool id, where 0 is the whole heap: an array of the closed ones */
    uint64_t interval_ns, count, written_count;
};

struct mp_timeline *mp_timeline_new(struct mp_gauge *heap, const struct mp_pool_table *pools)
{
    struct mp_timeline *timeline = g_new(struct mp_timeline, 1);
    *timeline =
        (struct mp_timeline){heap, pools, g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref),
                             .interval_ns = FIRST_INTERVAL_NS};
    return timeline;
}

static void *copy_intervals(const void *intervals, void *unused G_GNUC_UNUSED)
{
    return g_array_copy((GArray *)intervals);
}

struct mp_timeline *mp_timeline_copy(const struct mp_timeline *timeline, struct mp_gauge *heap,
                                     const struct mp_pool_table *pools)
{
    struct mp_timeline *copy = g_memdup2(timeline, sizeof *timeline);
    copy->heap = heap;
    copy->pools = pools;
    copy->intervals = g_ptr_array_copy(timeline->intervals, copy_intervals, NULL);
    return copy;
}

void mp_timeline_drop_copy(struct mp_timeline *timeline, struct mp_timeline *copy)
{
    if (copy->interval_ns != timeline->interval_ns)
        timeline->written_count = 0;
    g_ptr_array_unref(copy->intervals);
    g_free(copy);
}

uint64_t mp_timeline_end_ns(const struct mp_timeline *timeline)
{
    return (timeline->count + 1) * timeline->interval_ns;
}

static struct mp_gauge *gauge_of(const struct mp_timeline *timeline, guint pool_id)
{
    return pool_id ? &mp_pool_table_get(timeline->pools, pool_id)->gauge : timeline->heap;
}

/* A pool's intervals from before it existed are zero. */
static GArray *intervals_of(struct mp_timeline *timeline, guint pool_id)
{
    while (timeline->intervals->len <= pool_id)
        g_ptr_array_add(timeline->intervals, g_array_new(false, true, sizeof(struct interval)));
    return g_array_set_size(timeline->intervals->pdata[pool_id], (guint)timeline->count);
}

static struct interval open_interval(const struct mp_gauge *gauge)
{
    return (struct interval){gauge->held, MAX(gauge->interval_peak, gauge->held)};
}

static void halve(struct mp_timeline *timeline)
{
    for (guint pool_id = 0; pool_id <= timeline->pools->pools->len; pool_id++) {
        struct interval *all = (struct interval *)intervals_of(timeline, pool_id)->data;
        for (size_t i = 0; i < timeline->count / 2; i++)
            all[i] = (struct interval){all[2 * i + 1].live, MAX(all[2 * i].peak, all[2 * i + 1].peak)};
    }
    timeline->count /= 2;
    timeline->interval_ns *= 2;
    timeline->written_count = 0;
}

void mp_timeline_close_interval(struct mp_timeline *timeline)
{
    guint pool_count = timeline->pools->pools->len;
    for (guint pool_id = 0; pool_id <= pool_count; pool_id++) {
        struct mp_gauge *gauge = gauge_of(timeline, pool_id);
        struct interval closed = open_interval(gauge);
        g_array_append_val(intervals_of(timeline, pool_id), closed);
        gauge->interval_peak = 0;
    }
    uint64_t limit = CLAMP(MAX_ROWS / (pool_count + 1), MIN_INTERVALS, MAX_INTERVALS);
    if (++timeline->count >= limit && timeline->count % 2 == 0)
        halve(timeline);
}

static void write_interval(struct mp_store *store, guint pool_id, uint64_t end_ns, struct interval interval)
{
    MP_STORE(store, interval, .pool_id = pool_id, .time_ns = end_ns, .live_bytes = interval.live,
             .peak_bytes = interval.peak);
}

void mp_timeline_write(struct mp_timeline *timeline, struct mp_store *store, uint64_t time_ns)
{
    for (guint pool_id = 0; pool_id <= timeline->pools->pools->len; pool_id++) {
        const GArray *closed = intervals_of(timeline, pool_id);
        /* The last row was of the open interval. */
        MP_STORE(store, no_later_intervals, .pool_id = pool_id,
                 .time_ns = timeline->written_count * timeline->interval_ns);
        for (uint64_t i = timeline->written_count; i < timeline->count; i++)
            write_interval(store, pool_id, (i + 1) * timeline->interval_ns,
                           g_array_index(closed, struct interval, i));
        write_interval(store, pool_id, time_ns, open_interval(gauge_of(timeline, pool_id)));
    }
    timeline->written_count = timeline->count;
}
