#include "core/growth/growth.h"

#include <glib.h>
#include <stdbool.h>

#include "core/growth/trend.h"
#include "core/store/schema/growth.h"
#include "wire/hash.h"

enum {
    FIRST_INTERVAL_NS = 1000000,
    PREFETCH_SITES = 16,
    RISES_OF_A_GROWER = 4,
    IDLE_SHARE = 50,    /* an interval with less than this part of the mean allocations may be idle */
    TEARDOWN_SHARE = 6, /* the last part of a run in which freeing everything is overlooked */
};

/* A site's level at the samples where it changed. Most sites have one or two. */
struct mp_history {
    uint32_t count;
    struct change {
        uint64_t sample : 8, bytes : 56;
    } changes[];
};

struct watched {
    const uint64_t *held_bytes;
    uint64_t held_at_sample;
    struct mp_history *history; /* NULL until it has held something at a sample */
    uint32_t id;
};

struct sample {
    uint64_t time_ns, heap_bytes, allocation_count;
};

struct mp_growth {
    struct sample samples[MP_TREND_POINTS];
    uint32_t count;
    uint64_t interval_ns, due_ns, taken, written;
    GPtrArray *watched;
    GPtrArray *sites; /* those with a history */
};

struct mp_growth *mp_growth_new(void)
{
    struct mp_growth *growth = g_new0(struct mp_growth, 1);
    growth->interval_ns = FIRST_INTERVAL_NS;
    growth->watched = g_ptr_array_new();
    growth->sites = g_ptr_array_new();
    return growth;
}

void mp_growth_watch(struct mp_growth *growth, uint32_t site_id, const uint64_t *held_bytes)
{
    struct watched site = {.held_bytes = held_bytes, .id = site_id};
    g_ptr_array_add(growth->watched, g_memdup2(&site, sizeof site));
}

static void note_level(struct mp_growth *growth, struct watched *site)
{
    if (*site->held_bytes == site->held_at_sample)
        return;
    site->held_at_sample = *site->held_bytes;
    struct mp_history *history = site->history;
    uint32_t count = history ? history->count : 0;
    if (!history)
        g_ptr_array_add(growth->sites, site);
    history = site->history = g_realloc(history, sizeof *history + (count + 1) * sizeof *history->changes);
    history->changes[count] = (struct change){growth->count, *site->held_bytes};
    history->count = count + 1;
}

/* Keeps the second of each two samples. */
static void halve(struct mp_growth *growth)
{
    for (guint i = 0; i < growth->sites->len; i++) {
        struct mp_history *history = ((struct watched *)growth->sites->pdata[i])->history;
        uint32_t kept = 0;
        for (uint32_t k = 0; k < history->count; k++) {
            struct change change = {history->changes[k].sample / 2, history->changes[k].bytes};
            kept -= kept && history->changes[kept - 1].sample == change.sample;
            history->changes[kept++] = change;
        }
        history->count = kept;
    }
    growth->count /= 2;
    growth->interval_ns *= 2;
    for (size_t i = 0; i < growth->count; i++)
        growth->samples[i] = growth->samples[2 * i + 1];
}

void mp_growth_advance(struct mp_growth *growth, uint64_t time_ns, uint64_t heap_bytes,
                       uint64_t allocation_count)
{
    while (time_ns >= growth->due_ns) {
        for (guint i = 0; i < growth->watched->len; i++) {
            const struct watched *ahead =
                growth->watched->pdata[MIN(i + PREFETCH_SITES, growth->watched->len - 1)];
            __builtin_prefetch(ahead->held_bytes);
            note_level(growth, growth->watched->pdata[i]);
        }
        growth->samples[growth->count++] = (struct sample){time_ns, heap_bytes, allocation_count};
        if (growth->count == MP_TREND_POINTS)
            halve(growth);
        /* At even intervals, a saw-tooth of nearly the same period would look like a slope. */
        double dither = (double)(++growth->taken * MP_GOLDEN_RATIO >> 11) / 0x1p53;
        growth->due_ns = (uint64_t)((growth->count + dither) * (double)growth->interval_ns);
    }
}

static void expand(const struct mp_history *history, uint32_t count, uint64_t *levels)
{
    uint64_t level = 0;
    for (uint32_t sample = 0, next = 0; sample < count; sample++) {
        if (next < history->count && history->changes[next].sample == sample)
            level = history->changes[next++].bytes;
        levels[sample] = level;
    }
}

/* What a program frees as it shuts down did grow until then. */
static uint32_t count_before_teardown(const struct mp_growth *growth)
{
    uint32_t highest = growth->count - 1;
    for (uint32_t i = highest; i-- > growth->count - 1 - growth->count / TEARDOWN_SHARE;)
        if (growth->samples[i].heap_bytes > growth->samples[highest].heap_bytes)
            highest = i;
    bool collapsed = growth->samples[growth->count - 1].heap_bytes < growth->samples[highest].heap_bytes / 2;
    return collapsed ? highest + 1 : growth->count;
}

/* A bit for each sample before which the program was at work, or some site that often rises did so. */
static uint64_t find_busy_intervals(const struct mp_growth *growth, uint32_t count)
{
    const struct sample *samples = growth->samples;
    uint64_t busy = 0, mean = (samples[count - 1].allocation_count - samples[0].allocation_count) / count;
    for (uint32_t i = 1; i < count; i++)
        busy |= (uint64_t)(samples[i].allocation_count - samples[i - 1].allocation_count > mean / IDLE_SHARE)
                << i;
    for (guint i = 0; i < growth->sites->len; i++) {
        const struct mp_history *history = ((const struct watched *)growth->sites->pdata[i])->history;
        if (history->count < RISES_OF_A_GROWER)
            continue;
        uint64_t levels[MP_TREND_POINTS], rises = 0;
        expand(history, count, levels);
        mp_trend_floor(levels, count);
        for (uint32_t k = 1; k < count; k++)
            rises |= (uint64_t)(levels[k] > levels[k - 1]) << k;
        if (__builtin_popcountll(rises) >= RISES_OF_A_GROWER)
            busy |= rises;
    }
    return busy;
}

/* Idle intervals are left out, so that a server's leak still shows once the load has stopped. */
static void write_site(const struct mp_growth *growth, struct mp_store *store, const struct watched *site,
                       uint32_t count, uint64_t busy)
{
    const struct sample *samples = growth->samples;
    uint64_t levels[MP_TREND_POINTS] = {0};
    expand(site->history, count, levels);
    struct mp_level_samples series = {.count = 1, .time_ns[0] = samples[0].time_ns, .bytes[0] = levels[0]};
    for (uint32_t i = 1; i < count; i++) {
        if (busy >> i & 1) {
            series.busy_ns[series.count] =
                series.busy_ns[series.count - 1] + samples[i].time_ns - samples[i - 1].time_ns;
            series.time_ns[series.count++] = samples[i].time_ns;
        }
        series.bytes[series.count - 1] = levels[i];
    }
    struct mp_trend trend = mp_trend_find(&series);
    if (trend.name)
        MP_STORE(store, site_growth, .site_id = site->id, .trend = trend.name,
                 .growth_per_s_bytes = trend.bytes_per_s, .grown_bytes = trend.grown_bytes,
                 .since_ns = trend.since_ns);
}

void mp_growth_write(struct mp_growth *growth, struct mp_store *store)
{
    if (growth->written == growth->taken)
        return;
    growth->written = growth->taken;
    uint32_t count = count_before_teardown(growth);
    uint64_t busy = find_busy_intervals(growth, count);
    MP_STORE(store, no_site_growth, .site_id = 0);
    for (guint i = 0; i < growth->sites->len; i++) {
        const struct watched *site = growth->sites->pdata[i];
        if (site->history->count >= RISES_OF_A_GROWER)
            write_site(growth, store, site, count, busy);
    }
}
