/* Turns a site's samples into the series that trend.c judges: without idle time, and without the shutdown. */
#include "core/growth/samples.h"

enum {
    RISES_OF_A_GROWER = 4,
    TEARDOWN_SHARE = 6,       /* the last part of a run in which freeing everything is overlooked */
    SITE_TEARDOWN_SHARE = 16, /* the same for one site, in the run and in the tail */
    UNMEASURED_SHARE = 8,     /* the last part of a run in which resident memory may not have been measured */
};

/* Gives the level at each sample, and returns a bit for each one before which a change was noted. */
static uint64_t find_levels(const struct mp_level_history *history, const struct mp_sample_row *row,
                            uint64_t *levels)
{
    uint64_t level = 0, changed = 0;
    for (uint32_t i = 0, next = 0; i < row->count; i++) {
        for (; next < history->count && history->changes[next].time_ns <= row->samples[i].time_ns; next++) {
            level = history->changes[next].bytes;
            changed |= UINT64_C(1) << i;
        }
        levels[i] = level;
    }
    return changed;
}

/* What is freed as the program shuts down, within the last `recent_count` levels, did grow until then. */
static uint32_t count_before_teardown(const uint64_t *levels, uint32_t count, uint32_t recent_count)
{
    uint32_t highest = count - 1;
    for (uint32_t i = highest; i-- > count - 1 - MIN(recent_count, count - 1);)
        if (levels[i] > levels[highest])
            highest = i;
    return levels[count - 1] < levels[highest] / 2 ? highest + 1 : count;
}

/* What holds for all sites. The masks have a bit for each sample of the run, for the interval before it. */
struct run_outline {
    uint32_t count_before_teardown;
    uint64_t busy;    /* the program was at work, or some site that often rises did so */
    uint64_t mapping; /* it mapped or unmapped */
};

static struct run_outline outline_run(const struct mp_growth *growth)
{
    const struct mp_sample_row *run = &growth->run;
    const struct mp_growth_sample *samples = run->samples;
    uint64_t levels[MP_TREND_POINTS];
    for (uint32_t i = 0; i < run->count; i++)
        levels[i] = samples[i].heap_bytes;
    uint32_t count = count_before_teardown(levels, run->count, run->count / TEARDOWN_SHARE);
    struct run_outline outline = {.count_before_teardown = count};

    uint64_t mean = (samples[count - 1].allocation_count - samples[0].allocation_count) / count;
    for (uint32_t i = 1; i < run->count; i++)
        outline.busy |=
            (uint64_t)(samples[i].allocation_count - samples[i - 1].allocation_count > mean / MP_IDLE_SHARE)
            << i;
    for (guint i = 0; i < growth->histories->len; i++) {
        const struct mp_level_history *history = growth->histories->pdata[i];
        if (history->count < RISES_OF_A_GROWER || history->is_resident_part)
            continue;
        uint64_t changed = find_levels(history, run, levels), rises = 0;
        outline.mapping |= history->is_mapping ? changed : 0;
        mp_trend_floor(levels, count);
        for (uint32_t k = 1; k < count; k++)
            rises |= (uint64_t)(levels[k] > levels[k - 1]) << k;
        if (__builtin_popcountll(rises) >= RISES_OF_A_GROWER)
            outline.busy |= rises;
    }
    return outline;
}

/* Idle intervals are left out, so that a server's leak still shows once the load has stopped. */
static struct mp_level_samples while_busy(const struct mp_sample_row *run, const uint64_t *levels,
                                          uint32_t count, uint64_t busy)
{
    const struct mp_growth_sample *samples = run->samples;
    struct mp_level_samples series = {.count = 1, .time_ns[0] = samples[0].time_ns, .bytes[0] = levels[0]};
    for (uint32_t i = 1; i < count; i++) {
        if (busy >> i & 1) {
            series.busy_ns[series.count] =
                series.busy_ns[series.count - 1] + samples[i].time_ns - samples[i - 1].time_ns;
            series.time_ns[series.count++] = samples[i].time_ns;
        }
        series.bytes[series.count - 1] = levels[i];
    }
    series.idle_ns = samples[count - 1].time_ns - series.time_ns[series.count - 1];
    return series;
}

static struct mp_trend judge_tail(const struct mp_sample_row *tail, const struct mp_level_history *history,
                                  const struct mp_level_samples *run)
{
    if (tail->count == 0)
        return (struct mp_trend){0};
    struct mp_level_samples series = {0};
    find_levels(history, tail, series.bytes);
    series.count = count_before_teardown(series.bytes, tail->count, MP_TREND_POINTS / SITE_TEARDOWN_SHARE);
    for (uint32_t i = 0; i < series.count; i++) {
        series.time_ns[i] = tail->samples[i].time_ns;
        series.busy_ns[i] = tail->samples[i].busy_ns;
    }
    return mp_trend_find_late(run, &series);
}

static struct mp_trend judge(const struct mp_growth *growth, const struct mp_level_history *history,
                             struct run_outline outline)
{
    if (!history || history->count < RISES_OF_A_GROWER)
        return (struct mp_trend){0};
    const struct mp_sample_row *run = &growth->run;
    uint64_t levels[MP_TREND_POINTS] = {0}, busy = outline.busy | (history->is_mapping ? outline.mapping : 0);
    uint64_t changed = find_levels(history, run, levels);
    /* Resident memory is measured seldom, so the samples since its last measurement say nothing. */
    uint32_t measured_count = g_bit_storage(changed);
    if (history->is_resident_part && run->count - measured_count <= run->count / UNMEASURED_SHARE)
        busy = UINT64_MAX >> (MP_TREND_POINTS - measured_count);
    struct mp_level_samples series = while_busy(run, levels, outline.count_before_teardown, busy);
    struct mp_trend trend = mp_trend_find(&series);
    /* The site may have been torn down by itself, or have gone on although the heap fell. */
    uint32_t count = count_before_teardown(levels, run->count, run->count / SITE_TEARDOWN_SHARE);
    if (!trend.name && count != outline.count_before_teardown) {
        series = while_busy(run, levels, count, busy);
        trend = mp_trend_find(&series);
    }
    return trend.name ? trend : judge_tail(&growth->tail, history, &series);
}

GArray *mp_growth_find(const struct mp_growth *growth)
{
    GArray *findings = g_array_new(false, false, sizeof(struct mp_growth_finding));
    if (growth->run.count == 0)
        return findings;
    struct run_outline outline = outline_run(growth);
    for (guint i = 0; i < growth->histories->len; i++) {
        const struct mp_level_history *history = growth->histories->pdata[i];
        if (history->is_resident_part)
            continue;
        struct mp_growth_finding finding = {history->id, history->is_mapping,
                                            judge(growth, history, outline)};
        if (!finding.trend.name)
            finding.trend = judge(growth, history->resident, outline);
        g_array_append_vals(findings, &finding, finding.trend.name != NULL);
    }
    return findings;
}
