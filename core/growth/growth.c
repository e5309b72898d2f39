/*
 * There are two rows of samples. Those of the *run* are spread over all of it: when there are too many, every
 * second one goes. Those of the *tail* lie closer, and only the latest are kept.
 */
#include "core/growth/growth.h"

#include <string.h>

#include "core/store/schema/growth.h"
#include "wire/hash.h"

enum {
    FIRST_INTERVAL_NS = 1000000,
    TAIL_DENSITY = 8, /* samples of the tail for each one of the run */
    LEAST_TAIL_INTERVAL_NS = 2000000,
    TAIL_NS_A_SITE = 250, /* in each of its intervals, which keeps sampling to a few percent of a core */
    PREFETCH_SITES = 16,
    RISES_OF_A_GROWER = 4,
    IDLE_SHARE = 50,          /* an interval with less than this part of the mean allocations may be idle */
    TEARDOWN_SHARE = 6,       /* the last part of a run in which freeing everything is overlooked */
    SITE_TEARDOWN_SHARE = 16, /* the same for one site, in the run and in the tail */
};

struct level_change {
    uint64_t time_ns, bytes;
};

/* A site's level at the times when it was seen to change. Most sites have one or two. */
struct mp_level_history {
    const uint64_t *held_bytes; /* NULL for a mapping */
    uint64_t held_at_sample;
    struct level_change *changes;
    uint32_t count, room;
    uint32_t id;
};

struct growth_sample {
    uint64_t time_ns, heap_bytes, allocation_count;
    uint64_t busy_ns; /* in the tail: the time so far in which the program was not idle */
};

struct sample_row {
    struct growth_sample samples[MP_TREND_POINTS];
    uint32_t count;
    uint64_t due_ns;
};

struct mp_growth {
    struct sample_row run, tail;
    uint64_t interval_ns;      /* of the run */
    struct growth_sample seen; /* when the tail was last due, whether it got a sample or not */
    uint64_t mapping_ns;
    uint64_t run_sample_count, tail_sample_count;
    bool is_written;
    GPtrArray *watched, *mappings;
    GPtrArray *changed; /* those of either kind that have changes */
};

static void free_history(void *history)
{
    g_free(((struct mp_level_history *)history)->changes);
    g_free(history);
}

struct mp_growth *mp_growth_new(void)
{
    struct mp_growth *growth = g_new0(struct mp_growth, 1);
    growth->interval_ns = FIRST_INTERVAL_NS;
    /* When the samples of the run have moved far enough apart. */
    growth->tail.due_ns = (uint64_t)LEAST_TAIL_INTERVAL_NS * TAIL_DENSITY * MP_TREND_POINTS / 2;
    growth->is_written = true;
    growth->watched = g_ptr_array_new_with_free_func(free_history);
    growth->mappings = g_ptr_array_new_with_free_func(free_history);
    growth->changed = g_ptr_array_new();
    return growth;
}

void mp_growth_free(struct mp_growth *growth)
{
    g_ptr_array_unref(growth->watched);
    g_ptr_array_unref(growth->mappings);
    g_ptr_array_unref(growth->changed);
    g_free(growth);
}

void mp_growth_watch(struct mp_growth *growth, uint32_t site_id, const uint64_t *held_bytes)
{
    struct mp_level_history site = {.held_bytes = held_bytes, .id = site_id};
    g_ptr_array_add(growth->watched, g_memdup2(&site, sizeof site));
}

struct mp_level_history *mp_growth_add_mapping(struct mp_growth *growth, uint32_t mapping_id)
{
    struct mp_level_history *history = g_new0(struct mp_level_history, 1);
    history->id = mapping_id;
    g_ptr_array_add(growth->mappings, history);
    return history;
}

void mp_growth_note_mapping(struct mp_growth *growth, uint64_t time_ns)
{
    growth->mapping_ns = time_ns;
}

/* Whether a sample, taken or still to come, may lie from `from_ns` to before `to_ns`. `next` only moves on.
 */
static bool has_sample_in(const struct sample_row *row, uint32_t *next, uint64_t from_ns, uint64_t to_ns)
{
    while (*next < row->count && row->samples[*next].time_ns < from_ns)
        ++*next;
    return *next < row->count ? row->samples[*next].time_ns < to_ns : row->due_ns < to_ns;
}

/* Drops the changes that no sample sees. */
static void compact(const struct mp_growth *growth, struct mp_level_history *history)
{
    uint32_t kept = 0, in_run = 0, in_tail = 0;
    for (uint32_t i = 0; i < history->count; i++) {
        uint64_t from_ns = history->changes[i].time_ns;
        uint64_t to_ns = i + 1 < history->count ? history->changes[i + 1].time_ns : UINT64_MAX;
        if (has_sample_in(&growth->run, &in_run, from_ns, to_ns) ||
            has_sample_in(&growth->tail, &in_tail, from_ns, to_ns))
            history->changes[kept++] = history->changes[i];
    }
    history->count = kept;
}

void mp_growth_set_level(struct mp_growth *growth, struct mp_level_history *history, uint64_t time_ns,
                         uint64_t bytes)
{
    growth->is_written = false;
    if (!history->changes)
        g_ptr_array_add(growth->changed, history);
    else if (history->changes[history->count - 1].time_ns >= time_ns)
        time_ns = history->changes[--history->count].time_ns;
    if (history->count == history->room) {
        compact(growth, history);
        history->room = history->count + history->count / 2 + 1;
        history->changes = g_renew(struct level_change, history->changes, history->room);
    }
    history->changes[history->count++] = (struct level_change){time_ns, bytes};
}

static void note_levels(struct mp_growth *growth, uint64_t time_ns)
{
    const GPtrArray *watched = growth->watched;
    growth->is_written = false;
    for (guint i = 0; i < watched->len; i++) {
        const struct mp_level_history *ahead = watched->pdata[MIN(i + PREFETCH_SITES, watched->len - 1)];
        __builtin_prefetch(ahead->held_bytes);
        struct mp_level_history *site = watched->pdata[i];
        if (*site->held_bytes != site->held_at_sample) {
            site->held_at_sample = *site->held_bytes;
            mp_growth_set_level(growth, site, time_ns, site->held_at_sample);
        }
    }
}

/* From 0 to 1. At even intervals, a saw-tooth of nearly the same period would look like a slope. */
static double dither(uint64_t number)
{
    return (double)(number * MP_GOLDEN_RATIO >> 11) / 0x1p53;
}

static void sample_run(struct mp_growth *growth, struct growth_sample now)
{
    struct sample_row *run = &growth->run;
    run->samples[run->count++] = now;
    if (run->count == MP_TREND_POINTS) {
        run->count /= 2;
        growth->interval_ns *= 2;
        for (size_t i = 0; i < run->count; i++)
            run->samples[i] = run->samples[2 * i + 1];
    }
    run->due_ns = (uint64_t)((run->count + dither(++growth->run_sample_count)) * (double)growth->interval_ns);
}

/* Idle time takes no room in the tail, so a late leak still shows once the load has stopped. */
static bool sample_tail(struct mp_growth *growth, struct growth_sample now)
{
    struct sample_row *tail = &growth->tail;
    struct growth_sample before = growth->seen;
    double usual_count =
        (double)now.allocation_count * (double)(now.time_ns - before.time_ns) / (double)now.time_ns;
    bool is_idle = (double)(now.allocation_count - before.allocation_count) <= usual_count / IDLE_SHARE &&
                   now.heap_bytes == before.heap_bytes && growth->mapping_ns <= before.time_ns;
    now.busy_ns = before.busy_ns + (is_idle ? 0 : now.time_ns - before.time_ns);
    growth->seen = now;
    uint64_t interval_ns =
        MAX(growth->interval_ns / TAIL_DENSITY, (uint64_t)growth->watched->len * TAIL_NS_A_SITE);
    tail->due_ns += (uint64_t)((0.5 + dither(++growth->tail_sample_count)) * (double)interval_ns);
    tail->due_ns = MAX(tail->due_ns, now.time_ns + 1);
    if (is_idle && tail->count)
        return false;
    if (tail->count == MP_TREND_POINTS)
        memmove(tail->samples, tail->samples + 1, --tail->count * sizeof *tail->samples);
    tail->samples[tail->count++] = now;
    return true;
}

void mp_growth_advance(struct mp_growth *growth, uint64_t time_ns, uint64_t heap_bytes,
                       uint64_t allocation_count)
{
    struct growth_sample now = {time_ns, heap_bytes, allocation_count, 0};
    bool is_sampled = time_ns >= growth->run.due_ns;
    while (time_ns >= growth->run.due_ns)
        sample_run(growth, now);
    if (time_ns >= growth->tail.due_ns)
        is_sampled |= sample_tail(growth, now);
    if (is_sampled)
        note_levels(growth, time_ns);
}

uint64_t mp_growth_due_ns(const struct mp_growth *growth)
{
    return MIN(growth->run.due_ns, growth->tail.due_ns);
}

/* Gives the level at each sample, and returns a bit for each one before which a change was noted. */
static uint64_t find_levels(const struct mp_level_history *history, const struct sample_row *row,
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

/* What is freed as the program shuts down, in the last `share` of the levels, did grow until then. */
static uint32_t count_before_teardown(const uint64_t *levels, uint32_t count, uint32_t share)
{
    uint32_t highest = count - 1;
    for (uint32_t i = highest; i-- > count - 1 - count / share;)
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
    const struct sample_row *run = &growth->run;
    const struct growth_sample *samples = run->samples;
    uint64_t levels[MP_TREND_POINTS];
    for (uint32_t i = 0; i < run->count; i++)
        levels[i] = samples[i].heap_bytes;
    uint32_t count = count_before_teardown(levels, run->count, TEARDOWN_SHARE);
    struct run_outline outline = {.count_before_teardown = count};

    uint64_t mean = (samples[count - 1].allocation_count - samples[0].allocation_count) / count;
    for (uint32_t i = 1; i < run->count; i++)
        outline.busy |=
            (uint64_t)(samples[i].allocation_count - samples[i - 1].allocation_count > mean / IDLE_SHARE)
            << i;
    for (guint i = 0; i < growth->changed->len; i++) {
        const struct mp_level_history *history = growth->changed->pdata[i];
        if (history->count < RISES_OF_A_GROWER)
            continue;
        uint64_t changed = find_levels(history, run, levels), rises = 0;
        outline.mapping |= history->held_bytes ? 0 : changed;
        mp_trend_floor(levels, count);
        for (uint32_t k = 1; k < count; k++)
            rises |= (uint64_t)(levels[k] > levels[k - 1]) << k;
        if (__builtin_popcountll(rises) >= RISES_OF_A_GROWER)
            outline.busy |= rises;
    }
    return outline;
}

/* Idle intervals are left out, so that a server's leak still shows once the load has stopped. */
static struct mp_level_samples while_busy(const struct sample_row *run, const uint64_t *levels,
                                          uint32_t count, uint64_t busy)
{
    const struct growth_sample *samples = run->samples;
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

static struct mp_trend judge_tail(const struct sample_row *tail, const struct mp_level_history *history,
                                  const struct mp_level_samples *run)
{
    if (tail->count == 0)
        return (struct mp_trend){0};
    struct mp_level_samples series = {0};
    find_levels(history, tail, series.bytes);
    series.count = count_before_teardown(series.bytes, tail->count, SITE_TEARDOWN_SHARE);
    for (uint32_t i = 0; i < series.count; i++) {
        series.time_ns[i] = tail->samples[i].time_ns;
        series.busy_ns[i] = tail->samples[i].busy_ns;
    }
    return mp_trend_find_late(run, &series);
}

static struct mp_trend judge(const struct mp_growth *growth, const struct mp_level_history *history,
                             struct run_outline outline)
{
    const struct sample_row *run = &growth->run;
    uint64_t levels[MP_TREND_POINTS] = {0}, busy = outline.busy | (history->held_bytes ? 0 : outline.mapping);
    find_levels(history, run, levels);
    struct mp_level_samples series = while_busy(run, levels, outline.count_before_teardown, busy);
    struct mp_trend trend = mp_trend_find(&series);
    /* The site may have been torn down by itself, or have gone on although the heap fell. */
    uint32_t count = count_before_teardown(levels, run->count, SITE_TEARDOWN_SHARE);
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
    for (guint i = 0; i < growth->changed->len; i++) {
        const struct mp_level_history *history = growth->changed->pdata[i];
        if (history->count < RISES_OF_A_GROWER)
            continue;
        struct mp_growth_finding finding = {history->id, !history->held_bytes,
                                            judge(growth, history, outline)};
        g_array_append_vals(findings, &finding, finding.trend.name != NULL);
    }
    return findings;
}

#define TREND_VALUES(of) \
    .trend = (of).name, .growth_per_s_bytes = (of).bytes_per_s, .grown_bytes = (of).grown_bytes, \
    .since_ns = (of).since_ns, .until_ns = (of).until_ns

void mp_growth_write(struct mp_growth *growth, struct mp_store *store)
{
    if (growth->is_written)
        return;
    growth->is_written = true;
    g_autoptr(GArray) findings = mp_growth_find(growth);
    MP_STORE(store, no_site_growth, .id = 0);
    MP_STORE(store, no_mapping_growth, .id = 0);
    for (guint i = 0; i < findings->len; i++) {
        const struct mp_growth_finding *found = &g_array_index(findings, struct mp_growth_finding, i);
        if (found->is_mapping)
            MP_STORE(store, mapping_growth, .mapping_id = found->id, TREND_VALUES(found->trend));
        else
            MP_STORE(store, site_growth, .site_id = found->id, TREND_VALUES(found->trend));
    }
}
