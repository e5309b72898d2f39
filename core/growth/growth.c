#include <string.h>

#include "core/growth/samples.h"
#include "core/store/schema/growth.h"
#include "wire/hash.h"

enum {
    FIRST_INTERVAL_NS = 1000000,
    TAIL_DENSITY = 8, /* samples of the tail for each one of the run */
    LEAST_TAIL_INTERVAL_NS = 2000000,
    TAIL_NS_A_SITE = 500, /* in each of its intervals, which keeps sampling to about 1% of a core */
    PREFETCH_SITES = 16,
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
    growth->watched = g_array_new(false, false, sizeof(struct mp_watched_site));
    growth->histories = g_ptr_array_new_with_free_func(free_history);
    return growth;
}

void mp_growth_free(struct mp_growth *growth)
{
    g_array_unref(growth->watched);
    g_ptr_array_unref(growth->histories);
    g_free(growth);
}

void mp_growth_watch(struct mp_growth *growth, uint32_t site_id, const uint64_t *held_bytes)
{
    struct mp_watched_site site = {.held_bytes = held_bytes, .id = site_id};
    g_array_append_val(growth->watched, site);
}

static struct mp_level_history *add_history(struct mp_growth *growth, uint32_t id, bool is_mapping)
{
    struct mp_level_history *history = g_new(struct mp_level_history, 1);
    *history = (struct mp_level_history){.id = id, .is_mapping = is_mapping};
    g_ptr_array_add(growth->histories, history);
    return history;
}

struct mp_level_history *mp_growth_add_mapping(struct mp_growth *growth, uint32_t mapping_id)
{
    return add_history(growth, mapping_id, true);
}

void mp_growth_note_mapping(struct mp_growth *growth, uint64_t time_ns)
{
    growth->mapping_ns = MAX(growth->mapping_ns, time_ns);
}

/* Whether a sample, taken or to come, may lie from `from_ns` to before `to_ns`. `next` only moves on. */
static bool has_sample_in(const struct mp_sample_row *row, uint32_t *next, uint64_t from_ns, uint64_t to_ns)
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
    if (history->count && history->changes[history->count - 1].time_ns >= time_ns)
        time_ns = history->changes[--history->count].time_ns;
    if (history->count == history->room) {
        compact(growth, history);
        history->room = history->count + history->count / 2 + 1;
        history->changes = g_renew(struct mp_level_change, history->changes, history->room);
    }
    history->changes[history->count++] = (struct mp_level_change){time_ns, bytes};
}

void mp_growth_set_resident(struct mp_growth *growth, struct mp_level_history *history, uint64_t time_ns,
                            uint64_t bytes)
{
    if (!history->resident) {
        history->resident = mp_growth_add_mapping(growth, history->id);
        history->resident->is_resident_part = true;
    }
    mp_growth_set_level(growth, history->resident, time_ns, bytes);
}

static void note_levels(struct mp_growth *growth, uint64_t time_ns)
{
    struct mp_watched_site *sites = (void *)growth->watched->data;
    growth->is_written = false;
    for (guint i = 0, count = growth->watched->len; i < count; i++) {
        struct mp_watched_site *site = &sites[i];
        __builtin_prefetch(sites[MIN(i + PREFETCH_SITES, count - 1)].held_bytes);
        if (*site->held_bytes == site->held_at_sample)
            continue;
        site->held_at_sample = *site->held_bytes;
        if (!site->history)
            site->history = add_history(growth, site->id, false);
        mp_growth_set_level(growth, site->history, time_ns, site->held_at_sample);
    }
}

/* From 0 to 1. At even intervals, a saw-tooth of nearly the same period would look like a slope. */
static double dither(uint64_t number)
{
    return (double)(number * MP_GOLDEN_RATIO >> 11) / 0x1p53;
}

static void sample_run(struct mp_growth *growth, struct mp_growth_sample now)
{
    struct mp_sample_row *run = &growth->run;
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
static bool sample_tail(struct mp_growth *growth, struct mp_growth_sample now)
{
    struct mp_sample_row *tail = &growth->tail;
    struct mp_growth_sample before = growth->seen;
    double usual_count =
        (double)now.allocation_count * (double)(now.time_ns - before.time_ns) / (double)now.time_ns;
    bool is_idle = (double)(now.allocation_count - before.allocation_count) <= usual_count / MP_IDLE_SHARE &&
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
    struct mp_growth_sample now = {time_ns, heap_bytes, allocation_count, 0};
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
