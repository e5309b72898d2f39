#include "core/collector/memory/rss.h"

#include <string.h>

#include "core/store/schema/memory.h"

enum { MAX_POINTS = 512, FIRST_BUCKET_NS = 1000000, STALE_SHARE = 16 };

/* Of glibc's allocator. */
enum {
    CHUNK_OVERHEAD_BYTES = 32,      /* at most, and a page of a large block's 32 or more */
    THREAD_CACHE_BYTES = 256 << 10, /* at most; it counts those chunks as in use */
    FEW_BLOCKS = 1 << 15,           /* the most that were ever live, which bounds the free chunks */
    MANY_BLOCKS = 1 << 20,
};

struct rss_point {
    uint64_t time_ns, rss_bytes;
};

struct mp_rss {
    struct mp_store *store;
    struct mp_rss_subject subject;
    struct mp_heap_pages *heap_pages;
    bool is_glibc;

    GArray *points; /* the highest in each bucket of time, and the latest */
    uint64_t bucket_ns;
    struct mp_rss_record latest, most; /* of the latter, only some parts are kept */

    bool has_stats;
    int64_t stats[MP_NOTE_VALUES];
    int64_t live_at_stats, chunk_bytes_at_stats;
};

struct mp_rss *mp_rss_new(struct mp_store *store, const struct mp_rss_subject *subject)
{
    struct mp_rss *rss = g_new0(struct mp_rss, 1);
    rss->store = store;
    rss->subject = *subject;
    rss->is_glibc = subject->allocator && g_str_has_prefix(subject->allocator, "libc.so");
    rss->heap_pages = mp_heap_pages_new(subject->heap, rss->is_glibc);
    rss->points = g_array_new(false, false, sizeof(struct rss_point));
    rss->bucket_ns = FIRST_BUCKET_NS;
    return rss;
}

void mp_rss_leave_glibc(struct mp_rss *rss)
{
    rss->is_glibc = false;
    mp_heap_pages_leave_glibc(rss->heap_pages);
}

void mp_rss_free(struct mp_rss *rss)
{
    mp_heap_pages_free(rss->heap_pages);
    g_array_unref(rss->points);
    g_free(rss);
}

struct mp_heap_pages *mp_rss_heap_pages(const struct mp_rss *rss)
{
    return rss->heap_pages;
}

struct mp_rss_reading mp_rss_begin(const struct mp_rss *rss)
{
    return (struct mp_rss_reading){.ranges = mp_mappings_copy(rss->subject.mappings)};
}

/* An overwritten ring may hold any number, and sums of these must not overflow. */
static int64_t bounded(uint64_t bytes)
{
    return (int64_t)MIN(bytes, UINT64_C(1) << 56);
}

static int64_t live_bytes(const struct mp_rss *rss)
{
    return bounded((uint64_t)*rss->subject.heap.held_bytes + (uint64_t)*rss->subject.heap.inherited_bytes);
}

/* The most that glibc can need for the live blocks. */
static int64_t chunk_bytes(const struct mp_rss *rss)
{
    uint64_t count = rss->subject.heap.blocks->count + (uint64_t)MAX(*rss->subject.heap.inherited_count, 0);
    return live_bytes(rss) + live_bytes(rss) / CHUNK_OVERHEAD_BYTES + bounded(count * CHUNK_OVERHEAD_BYTES);
}

void mp_rss_note_stats(struct mp_rss *rss, const uint64_t *values)
{
    memcpy(rss->stats, values, sizeof rss->stats);
    rss->live_at_stats = live_bytes(rss);
    rss->chunk_bytes_at_stats = chunk_bytes(rss);
    rss->has_stats = true;
}

bool mp_rss_wants_stats(const struct mp_rss *rss)
{
    /* Only the figures tell whether slack that dwarfs the heap is free, or in use by somebody unseen. */
    size_t most_blocks = rss->subject.heap.blocks->most;
    bool has_much_slack =
        rss->latest.slack_bytes > rss->most.live_bytes + (int64_t)most_blocks * CHUNK_OVERHEAD_BYTES;
    return !*rss->subject.heap.has_gaps && most_blocks <= (has_much_slack ? MANY_BLOCKS : FEW_BLOCKS);
}

/* Of two points in one bucket, the lower goes. */
static void thin(struct mp_rss *rss, guint first)
{
    struct rss_point *points = (struct rss_point *)rss->points->data;
    guint last = first;
    for (guint i = first + 1; i < rss->points->len; i++) {
        if (points[i].time_ns / rss->bucket_ns != points[last].time_ns / rss->bucket_ns) {
            points[++last] = points[i];
            continue;
        }
        bool rises = points[i].rss_bytes > points[last].rss_bytes;
        MP_STORE(rss->store, no_rss, .process_id = rss->subject.process_id,
                 .time_ns = points[rises ? last : i].time_ns);
        if (rises)
            points[last] = points[i];
    }
    g_array_set_size(rss->points, MIN(last + 1, rss->points->len));
}

static void add_point(struct mp_rss *rss, struct rss_point point)
{
    thin(rss, MAX(rss->points->len, 2) - 2);
    while (rss->points->len >= MAX_POINTS) {
        rss->bucket_ns *= 2;
        thin(rss, 0);
    }
    g_array_append_val(rss->points, point);
}

/* What glibc has in use beyond the recorded blocks. This finds unseen blocks that lie among those. */
static int64_t unseen_by_stats(const struct mp_rss *rss, const struct mp_rss_reading *reading)
{
    if (!rss->is_glibc || !rss->has_stats || *rss->subject.heap.has_gaps || *rss->subject.heap.is_partial)
        return 0;
    /* It counts the program's own sbrk as well. */
    return bounded((uint64_t)rss->stats[MP_STAT_ALLOCATED]) - rss->chunk_bytes_at_stats -
           bounded(reading->footprint.thread_count * THREAD_CACHE_BYTES) -
           bounded(mp_mappings_peak_bytes(rss->subject.mappings, MP_MAPPING_BREAK));
}

static void fill_parts(const struct mp_rss *rss, const struct mp_rss_reading *reading,
                       struct mp_heap_residence residence, struct mp_rss_record *row)
{
    int64_t raw_bytes = bounded(MIN(residence.raw_mapped_bytes, reading->other_bytes));
    int64_t allocator_bytes = bounded(reading->other_bytes) - raw_bytes;
    row->heap_bytes = CLAMP(row->live_bytes - bounded(residence.absent_bytes), 0, allocator_bytes);
    row->slack_bytes = allocator_bytes - row->heap_bytes;
    row->mapped_bytes = bounded(reading->mapped_bytes) + raw_bytes;
    row->static_bytes = bounded(reading->static_bytes);
    row->file_bytes = bounded(reading->file_bytes);
    row->memprof_bytes = bounded(reading->memprof_bytes);
    row->static_arena_bytes = MIN(bounded(reading->static_arena_bytes), row->static_bytes);
    int64_t unseen_bytes = MAX(bounded(residence.unseen_bytes), unseen_by_stats(rss, reading) - raw_bytes);
    row->unseen_bytes = MIN(unseen_bytes, row->slack_bytes);
}

/* The allocator answers only when the program allocates, and the heap may have moved on since. */
static void fill_stats(const struct mp_rss *rss, const struct mp_rss_reading *reading,
                       struct mp_rss_record *row)
{
    int64_t stats[MP_NOTE_VALUES] = {-1, -1, -1, -1};
    if (rss->has_stats && ABS(row->live_bytes - rss->live_at_stats) <= row->live_bytes / STALE_SHARE)
        memcpy(stats, rss->stats, sizeof stats);
    if (rss->is_glibc)
        stats[MP_STAT_RESIDENT] = reading->is_split ? row->heap_bytes + row->slack_bytes : -1;
    row->allocated_bytes = stats[MP_STAT_ALLOCATED];
    row->active_bytes = stats[MP_STAT_ACTIVE];
    row->resident_bytes = stats[MP_STAT_RESIDENT];
    row->retained_bytes = stats[MP_STAT_RETAINED];
}

/*
 * What is left of the high-water mark if every other part is taken at the most that it can have been. Threads
 * may have used deep stacks unnoticed, so with them it counts only as far as the program is known to have
 * mapped.
 */
static int64_t find_unmeasured(struct mp_rss *rss, const struct mp_rss_reading *reading,
                               const struct mp_rss_record *row, uint64_t most_heap_bytes,
                               bool is_single_threaded)
{
    struct mp_rss_record *most = &rss->most;
    const struct mp_mappings *mappings = rss->subject.mappings;
    most->heap_bytes = MAX(most->heap_bytes, row->heap_bytes + row->slack_bytes - row->unseen_bytes);
    most->static_bytes = MAX(most->static_bytes, row->static_bytes);
    most->memprof_bytes = MAX(most->memprof_bytes, row->memprof_bytes);
    most->file_bytes =
        MAX(most->file_bytes,
            reading->is_split ? row->file_bytes : row->rss_bytes - bounded(reading->footprint.anonymous));
    int64_t bytes = row->peak_rss_bytes - MAX(most->heap_bytes, bounded(most_heap_bytes)) -
                    most->static_bytes - most->memprof_bytes - most->file_bytes -
                    bounded(mp_mappings_peak_bytes(mappings, MP_MAPPING_FILE));
    int64_t mapped_bytes = bounded(mp_mappings_peak_bytes(mappings, MP_MAPPING_ANONYMOUS)) +
                           bounded(mp_mappings_peak_bytes(mappings, MP_MAPPING_SHARED)) +
                           bounded(mp_mappings_peak_bytes(mappings, MP_MAPPING_BREAK));
    if (!is_single_threaded || !reading->is_split)
        bytes = MIN(bytes, mapped_bytes);
    return MAX(bytes, 0);
}

enum moment { RUNNING, EXITING, EXITING_SINGLE_THREADED };

static void record(struct mp_rss *rss, const struct mp_rss_reading *reading, enum moment moment,
                   uint64_t time_ns)
{
    const struct mp_footprint *footprint = &reading->footprint;
    if (!footprint->resident)
        return;
    struct mp_rss_record row = {.process_id = rss->subject.process_id,
                                .time_ns = bounded(time_ns),
                                .rss_bytes = bounded(footprint->resident),
                                .heap_bytes = -1,
                                .slack_bytes = -1,
                                .mapped_bytes = -1,
                                .static_bytes = -1,
                                .file_bytes = -1,
                                .memprof_bytes = -1,
                                .live_bytes = live_bytes(rss),
                                .peak_rss_bytes = MAX(bounded(footprint->peak), rss->latest.peak_rss_bytes),
                                .swap_bytes = bounded(footprint->swapped),
                                .collector_bytes = bounded(reading->collector.resident),
                                .collector_peak_bytes = bounded(reading->collector.peak)};
    struct mp_heap_residence residence = mp_heap_pages_weigh(rss->heap_pages, reading, moment != RUNNING);
    if (reading->is_split) {
        fill_parts(rss, reading, residence, &row);
        mp_mappings_set_resident(rss->subject.mappings, reading->ranges, time_ns);
    }
    fill_stats(rss, reading, &row);
    row.unmeasured_bytes =
        find_unmeasured(rss, reading, &row, residence.most_bytes, moment == EXITING_SINGLE_THREADED);
    rss->most.live_bytes = MAX(rss->most.live_bytes, row.live_bytes);
    rss->latest = row;
    add_point(rss, (struct rss_point){time_ns, footprint->resident});
    mp_store_rss(rss->store, &row);
}

void mp_rss_record(struct mp_rss *rss, const struct mp_rss_reading *reading, uint64_t time_ns)
{
    record(rss, reading, RUNNING, time_ns);
}

void mp_rss_record_last(struct mp_rss *rss, const struct mp_rss_reading *reading, bool is_single_threaded,
                        uint64_t time_ns)
{
    record(rss, reading, is_single_threaded ? EXITING_SINGLE_THREADED : EXITING, time_ns);
}
