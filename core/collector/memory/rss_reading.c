#include "core/collector/memory/rss_reading.h"

#include <string.h>
#include <unistd.h>

#include "core/collector/memory/thread_stacks.h"

enum {
    MAX_GUARD_BYTES = 1 << 20,
    GLIBC_HEAP_BYTES = 64 << 20,
    ARENA_GAP_BYTES = 1 << 20,
    ARENA_GAP_SHARE = 32,
    OWN_FOOTPRINT_US = 5000,
};

void mp_rss_reading_clear(struct mp_rss_reading *reading)
{
    g_array_unref(reading->ranges);
    g_clear_pointer(&reading->other_pages, g_array_unref);
    g_clear_pointer(&reading->areas, g_array_unref);
    g_clear_pointer(&reading->glibc_areas, g_array_unref);
}

/* That of a thread that has ended, or of a fiber. */
static bool looks_like_stack(const struct mp_mapping *mapping, const struct mp_mapping *before)
{
    return before && mp_mapping_is_anonymous(before) && !before->readable && before->end == mapping->start &&
           before->end - before->start <= MAX_GUARD_BYTES;
}

/* Sorts out the anonymous mappings. Returns those that look like stacks, but are none of `thread_stacks`. */
static GArray *find_areas(struct mp_rss_reading *reading, const GArray *maps, const GArray *thread_stacks)
{
    GArray *stacks = mp_address_set_new();
    reading->areas = mp_address_set_new();
    reading->glibc_areas = mp_address_set_new();
    for (guint i = 0; i < maps->len; i++) {
        const struct mp_mapping *mapping = &g_array_index(maps, struct mp_mapping, i);
        struct mp_span span = {mapping->start, mapping->end};
        bool is_break = strcmp(mapping->path, "[heap]") == 0;
        if (strcmp(mapping->path, "[stack]") == 0)
            mp_address_set_add(stacks, span);
        if (!mapping->writable || !(is_break || mp_mapping_is_anonymous(mapping)))
            continue;
        g_array_append_val(reading->areas, span);
        if (is_break || span.start % GLIBC_HEAP_BYTES == 0)
            mp_address_set_add(reading->glibc_areas, span);
        else if (looks_like_stack(mapping, i ? mapping - 1 : NULL) &&
                 !mp_address_set_bytes_in(thread_stacks, span))
            mp_address_set_add(stacks, span);
    }
    return stacks;
}

/*
 * A table is used all over. An arena is larger than it needs to be, and is used from one end: so its pages
 * are a stretch with no long gap, beside a long one.
 */
static uint64_t find_arena_bytes(const GArray *pages, struct mp_span segment)
{
    uint64_t arena_bytes = 0, stretch_bytes = 0, gap_before = 0;
    struct mp_span stretch = {segment.start, segment.start};
    for (guint i = 0; i <= pages->len; i++) {
        struct mp_span run = i < pages->len ? g_array_index(pages, struct mp_span, i)
                                            : (struct mp_span){segment.end, segment.end};
        uint64_t gap = run.start - stretch.end;
        if (gap >= ARENA_GAP_BYTES || i == pages->len) {
            uint64_t long_gap = MAX(ARENA_GAP_BYTES, (stretch.end - stretch.start) / ARENA_GAP_SHARE);
            if (stretch_bytes >= ARENA_GAP_BYTES && MAX(gap, gap_before) >= long_gap)
                arena_bytes += stretch_bytes;
            stretch.start = run.start;
            stretch_bytes = 0;
            gap_before = gap;
        }
        stretch.end = run.end;
        stretch_bytes += run.end - run.start;
    }
    return arena_bytes;
}

static uint64_t remove_globals(struct mp_rss_reading *reading, const mp_layout *layout, GArray *pages)
{
    uint64_t page_bytes = layout->remote.page_bytes;
    g_autoptr(GArray) segments = mp_address_set_new();
    for (guint i = 0; i < layout->segments->len; i++) {
        struct mp_span span = g_array_index(layout->segments, struct mp_data_segment, i).span;
        mp_address_set_add(
            segments, (struct mp_span){span.start & -page_bytes, (span.end + page_bytes - 1) & -page_bytes});
    }
    mp_address_set_sort(segments);
    g_autoptr(GArray) globals = mp_address_set_take(pages, segments);
    uint64_t bytes = mp_address_set_bytes(globals);
    g_autoptr(GArray) one = mp_address_set_new();
    MP_SPANS_EACH (segments, segment) {
        if (mp_address_set_bytes_in(globals, *segment) < ARENA_GAP_BYTES)
            continue;
        mp_address_set_add(g_array_set_size(one, 0), *segment);
        g_autoptr(GArray) own = mp_address_set_take(globals, one);
        reading->static_arena_bytes += find_arena_bytes(own, *segment);
    }
    return bytes;
}

/* The kernel's totals lag a little behind its page tables, and the parts must add up to them. */
static uint64_t take(uint64_t *left_bytes, uint64_t bytes)
{
    bytes = MIN(bytes, *left_bytes);
    *left_bytes -= bytes;
    return bytes;
}

/* Takes the private pages out of `pages` part by part, until those of no known part are left. */
static void split(struct mp_rss_reading *reading, const mp_layout *layout, struct mp_resident_pages pages,
                  const GArray *thread_stacks)
{
    g_autoptr(GArray) shims = mp_address_set_new();
    g_autoptr(GArray) programs = mp_address_set_new();
    uint64_t shims_shared_bytes = 0, programs_shared_bytes = 0;
    for (guint i = 0; i < reading->ranges->len; i++) {
        struct mp_mapped_range *range = &g_array_index(reading->ranges, struct mp_mapped_range, i);
        range->resident_bytes = mp_address_set_bytes_in(pages.anonymous, range->span) +
                                mp_address_set_bytes_in(pages.backed, range->span);
        mp_address_set_add(range->kind >= MP_MAPPING_SHIM ? shims : programs, range->span);
    }
    for (guint i = 0; i < layout->maps->len; i++) {
        const struct mp_mapping *mapping = &g_array_index(layout->maps, struct mp_mapping, i);
        struct mp_span span = {mapping->start, mapping->end};
        if (mp_mapping_is_memprofs(mapping))
            shims_shared_bytes += mp_address_set_bytes_in(pages.backed, span);
        else if (mp_mapping_is_shared_anonymous(mapping))
            programs_shared_bytes += mp_address_set_bytes_in(pages.backed, span);
    }
    g_autoptr(GArray) other_stacks = find_areas(reading, layout->maps, thread_stacks);

    uint64_t *anonymous = &reading->other_bytes, *backed = &reading->file_bytes;
    *backed = reading->footprint.resident;
    *anonymous = take(backed, reading->footprint.anonymous);
    reading->memprof_bytes =
        take(anonymous, mp_address_set_remove(pages.anonymous, shims)) + take(backed, shims_shared_bytes);
    reading->static_bytes = take(anonymous, mp_address_set_remove(pages.anonymous, thread_stacks));
    reading->mapped_bytes = take(anonymous, mp_address_set_remove(pages.anonymous, programs)) +
                            take(backed, programs_shared_bytes);
    reading->static_bytes += take(anonymous, remove_globals(reading, layout, pages.anonymous));
    reading->static_bytes += take(anonymous, mp_address_set_remove(pages.anonymous, other_stacks));
    reading->other_pages = g_array_ref(pages.anonymous);
    reading->is_split = true;
}

/* A crowd of short processes shares one reading. */
static struct mp_footprint own_footprint(void)
{
    static __thread struct mp_footprint footprint;
    static __thread int64_t read_us;
    if (!read_us || g_get_monotonic_time() - read_us > OWN_FOOTPRINT_US) {
        footprint = mp_footprint_read(getpid());
        read_us = g_get_monotonic_time();
    }
    return footprint;
}

void mp_rss_measure(struct mp_rss_reading *reading, mp_layout *layout)
{
    struct mp_remote *remote = &layout->remote;
    reading->footprint = remote->footprint;
    reading->collector = own_footprint();
    if (remote->pagemap_fd < 0 || !layout->maps->len)
        return;
    g_autoptr(GArray) anonymous = mp_address_set_new();
    g_autoptr(GArray) backed = mp_address_set_new();
    g_autoptr(GArray) thread_stacks = mp_address_set_new();
    struct mp_resident_pages pages = {anonymous, backed};

    /* Threads start and end meanwhile, so their stacks are looked up both before and after. */
    mp_thread_stacks_find(layout, thread_stacks);
    mp_remote_find_resident(remote, layout->maps, pages);
    mp_thread_stacks_find(layout, thread_stacks);
    mp_address_set_sort(thread_stacks);

    reading->footprint = remote->footprint;
    if (anonymous->len)
        split(reading, layout, pages, thread_stacks);
}
