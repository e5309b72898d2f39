#include "core/collector/memory/rss.h"

#include <string.h>

#include "core/store/schema/memory.h"

enum { MAX_POINTS = 512, FIRST_BUCKET_NS = 1000000, STALE_SHARE = 16 };

struct point {
    uint64_t time_ns, rss_bytes;
};

struct mp_rss {
    struct mp_store *store;
    struct mp_rss_subject subject;
    GArray *points; /* the highest in each bucket of time, and the latest */
    uint64_t bucket_ns;
    int64_t stats[MP_NOTE_VALUES];
    uint64_t held_at_stats;
    bool has_stats;
};

struct mp_rss *mp_rss_new(struct mp_store *store, const struct mp_rss_subject *subject)
{
    struct mp_rss *rss = g_new0(struct mp_rss, 1);
    rss->store = store;
    rss->subject = *subject;
    rss->points = g_array_new(false, false, sizeof(struct point));
    rss->bucket_ns = FIRST_BUCKET_NS;
    return rss;
}

void mp_rss_free(struct mp_rss *rss)
{
    g_array_unref(rss->points);
    g_free(rss);
}

static int compare_with_piece(const void *key, const void *element)
{
    uint64_t address = *(const uint64_t *)key;
    const struct mp_piece *piece = element;
    return address < piece->span.start ? -1 : address >= piece->span.end;
}

static void count_unless_piece(mp_layout *layout, const GArray *pieces, struct mp_span span,
                               struct mp_residence *sum)
{
    span.start &= -layout->remote.page_bytes;
    if (!pieces->len ||
        !bsearch(&span.start, pieces->data, pieces->len, sizeof(struct mp_piece), compare_with_piece))
        mp_remote_count_pages(&layout->remote, span, sum);
}

/* The kernel's totals lag a little behind its page tables, and the parts must add up to them. */
static uint64_t take(uint64_t *left_bytes, uint64_t bytes)
{
    bytes = MIN(bytes, *left_bytes);
    *left_bytes -= bytes;
    return bytes;
}

static void add_large_block(uint64_t address, uint64_t size, void *blocks)
{
    struct mp_piece piece = {.span = {address, address + size}};
    g_array_append_val(blocks, piece);
}

struct mp_rss_reading mp_rss_begin(const struct mp_rss *rss)
{
    struct mp_rss_reading reading = {.pieces = mp_mappings_copy(rss->subject.mappings),
                                     .large_blocks = g_array_new(false, false, sizeof(struct mp_piece))};
    mp_blocks_each_large(rss->subject.blocks, add_large_block, reading.large_blocks);
    return reading;
}

void mp_rss_reading_clear(struct mp_rss_reading *reading)
{
    g_array_unref(reading->pieces);
    g_array_unref(reading->large_blocks);
}

static struct mp_residence measure_piece(mp_layout *layout, struct mp_piece *piece)
{
    struct mp_residence found = {0};
    for (struct mp_span rest = piece->span, part; mp_layout_take_readable(layout, &rest, &part);)
        mp_remote_count_pages(&layout->remote, part, &found);
    piece->resident_bytes = found.private_bytes + found.backed_bytes;
    return found;
}

void mp_rss_measure(struct mp_rss_reading *reading, mp_layout *layout)
{
    GArray *pieces = reading->pieces;
    reading->footprint = layout->remote.footprint;
    if (layout->remote.pagemap_fd < 0 || !layout->maps->len)
        return;
    for (guint i = 0; i < reading->large_blocks->len; i++)
        measure_piece(layout, &g_array_index(reading->large_blocks, struct mp_piece, i));
    struct mp_residence own = {0}, mapped = {0}, statics = {0};
    for (guint i = 0; i < pieces->len; i++) {
        struct mp_piece *piece = &g_array_index(pieces, struct mp_piece, i);
        struct mp_residence found = measure_piece(layout, piece);
        struct mp_residence *sum = piece->kind >= MP_MAPPING_SHIM ? &own : &mapped;
        sum->private_bytes += found.private_bytes;
        sum->backed_bytes += piece->kind == MP_MAPPING_FILE ? 0 : found.backed_bytes;
    }
    for (guint i = 0; i < layout->segments->len; i++)
        count_unless_piece(layout, pieces, g_array_index(layout->segments, struct mp_data_segment, i).span,
                           &statics);
    for (guint i = 0; i < layout->stacks->len; i++)
        count_unless_piece(layout, pieces, g_array_index(layout->stacks, struct mp_span, i), &statics);

    reading->is_split = true;
    reading->file_bytes = reading->footprint.resident;
    reading->allocator_bytes = take(&reading->file_bytes, reading->footprint.anonymous);
    uint64_t *anonymous = &reading->allocator_bytes, *backed = &reading->file_bytes;
    reading->memprof_bytes = take(anonymous, own.private_bytes) + take(backed, own.backed_bytes);
    reading->static_bytes = take(anonymous, statics.private_bytes);
    reading->mapped_bytes = take(anonymous, mapped.private_bytes) + take(backed, mapped.backed_bytes);
}

static uint64_t held_bytes(const struct mp_rss *rss)
{
    return (uint64_t)*rss->subject.held_bytes;
}

void mp_rss_note_stats(struct mp_rss *rss, const uint64_t *values)
{
    memcpy(rss->stats, values, sizeof rss->stats);
    rss->held_at_stats = held_bytes(rss);
    rss->has_stats = true;
}

/* Of two points in one bucket, the lower goes. */
static void thin(struct mp_rss *rss, guint first)
{
    struct point *points = (struct point *)rss->points->data;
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

static void add_point(struct mp_rss *rss, struct point point)
{
    thin(rss, MAX(rss->points->len, 2) - 2);
    while (rss->points->len >= MAX_POINTS) {
        rss->bucket_ns *= 2;
        thin(rss, 0);
    }
    g_array_append_val(rss->points, point);
}

static uint64_t live_bytes(const struct mp_rss *rss)
{
    return held_bytes(rss) + (uint64_t)*rss->subject.inherited_bytes;
}

/* Small blocks are taken to be resident. */
static uint64_t resident_live_bytes(const struct mp_rss *rss, const struct mp_rss_reading *reading)
{
    uint64_t bytes = live_bytes(rss);
    for (guint i = 0; i < reading->large_blocks->len; i++) {
        const struct mp_piece *piece = &g_array_index(reading->large_blocks, struct mp_piece, i);
        const struct mp_block *block = mp_blocks_find(rss->subject.blocks, piece->span.start);
        uint64_t size = piece->span.end - piece->span.start;
        if (block && mp_block_size(block) == size)
            take(&bytes, size - MIN(size, piece->resident_bytes));
    }
    return bytes;
}

void mp_rss_record(struct mp_rss *rss, const struct mp_rss_reading *reading, uint64_t time_ns)
{
    const struct mp_footprint *footprint = &reading->footprint;
    if (!footprint->resident)
        return;
    add_point(rss, (struct point){time_ns, footprint->resident});
    if (reading->is_split)
        mp_mappings_set_resident(rss->subject.mappings, reading->pieces);

    /* The allocator answers only when the program allocates, and the heap may have moved on since. */
    uint64_t drift_bytes =
        MAX(held_bytes(rss), rss->held_at_stats) - MIN(held_bytes(rss), rss->held_at_stats);
    int64_t stats[MP_NOTE_VALUES] = {-1, -1, -1, -1};
    if (rss->has_stats && drift_bytes <= held_bytes(rss) / STALE_SHARE)
        memcpy(stats, rss->stats, sizeof stats);
    int64_t unsplit = reading->is_split ? 0 : -1;
    if (g_str_has_prefix(rss->subject.allocator, "libc.so"))
        stats[MP_STAT_RESIDENT] = (int64_t)reading->allocator_bytes | unsplit;

    uint64_t heap_bytes = MIN(resident_live_bytes(rss, reading), reading->allocator_bytes);
    MP_STORE(rss->store, rss, .process_id = rss->subject.process_id, .time_ns = time_ns,
             .rss_bytes = footprint->resident, .heap_bytes = heap_bytes | unsplit,
             .slack_bytes = (reading->allocator_bytes - heap_bytes) | unsplit,
             .mapped_bytes = reading->mapped_bytes | unsplit, .static_bytes = reading->static_bytes | unsplit,
             .file_bytes = reading->file_bytes | unsplit, .memprof_bytes = reading->memprof_bytes | unsplit,
             .live_bytes = live_bytes(rss), .peak_rss_bytes = footprint->peak,
             .swap_bytes = footprint->swapped, .allocated_bytes = stats[MP_STAT_ALLOCATED],
             .active_bytes = stats[MP_STAT_ACTIVE], .resident_bytes = stats[MP_STAT_RESIDENT],
             .retained_bytes = stats[MP_STAT_RETAINED]);
}

void mp_rss_record_last(struct mp_rss *rss, mp_layout *layout, uint64_t time_ns)
{
    struct mp_rss_reading reading = mp_rss_begin(rss);
    mp_rss_measure(&reading, layout);
    mp_rss_record(rss, &reading, time_ns);
    mp_rss_reading_clear(&reading);
}
