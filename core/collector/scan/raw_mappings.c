#include "core/collector/scan/raw_mappings.h"

#include "core/collector/scan/spans.h"
#include "core/collector/system/tasks.h"

enum { GLIBC_ARENA_BYTES = 64 << 20, GLIBC_HEADER_BYTES = 16, JEMALLOC_BASE_BYTES = 2 << 20 };

static bool is_anonymous_data(const struct mp_mapping *mapping)
{
    const char *path = mapping->path;
    return mapping->readable &&
           (!path[0] || g_str_has_prefix(path, "[anon:") || strcmp(path, "/dev/zero") == 0 ||
            strcmp(path, "anon_inode:[io_uring]") == 0);
}

static void add_pages(const mp_layout *layout, GArray *spans, uint64_t start, uint64_t end)
{
    uint64_t page_bytes = layout->remote.page_bytes;
    mp_spans_add(spans, start & -page_bytes, (end + page_bytes - 1) & -page_bytes);
}

/* A heap of glibc's begins with the address of its arena, which follows the header of that arena's first. */
static void add_glibc_heaps(mp_layout *layout, const struct mp_mapping *mapping, GArray *owned)
{
    uint64_t start = (mapping->start + GLIBC_ARENA_BYTES - 1) & -(uint64_t)GLIBC_ARENA_BYTES;
    for (uint64_t arena; start < mapping->end; start += GLIBC_ARENA_BYTES) {
        mp_remote_read(&layout->remote, start, &arena, sizeof arena);
        if (arena >= GLIBC_ARENA_BYTES && arena % GLIBC_ARENA_BYTES - 1 < 64)
            mp_spans_add(owned, start, start + GLIBC_ARENA_BYTES);
    }
}

/*
 * jemalloc has the address of every large block in its bookkeeping. A piece of that begins with its size, and
 * then says where its unused end begins and how large that is.
 */
static void add_jemalloc_bookkeeping(mp_layout *layout, const struct mp_mapping *mapping, GArray *owned)
{
    g_autoptr(GArray) used = mp_spans_new();
    mp_remote_find_pages(&layout->remote, (struct mp_span){mapping->start, mapping->end}, MP_PAGES_USED,
                         used);
    MP_SPANS_EACH (used, span) {
        uint64_t start = (span->start + JEMALLOC_BASE_BYTES - 1) & -(uint64_t)JEMALLOC_BASE_BYTES;
        for (; start < span->end; start += JEMALLOC_BASE_BYTES) {
            struct {
                uint64_t size_bytes, next, flags, unused, unused_bytes;
            } head;
            mp_remote_read(&layout->remote, start, &head, sizeof head);
            if (head.size_bytes % JEMALLOC_BASE_BYTES == 0 && head.size_bytes <= mapping->end - start &&
                head.next % JEMALLOC_BASE_BYTES == 0 && head.unused_bytes < head.size_bytes &&
                head.unused + head.unused_bytes == start + head.size_bytes)
                mp_spans_add(owned, start, start + head.size_bytes);
        }
    }
}

/* glibc maps a large block by itself. A small one outside its heaps means that brk has failed. */
static void add_glibc_blocks(const struct mp_block_index *index, struct mp_span span, GArray *owned)
{
    const mp_layout *layout = index->job->layout;
    for (uint32_t block = mp_block_index_after(index, 0, index->count, span.start);
         block < index->count && index->blocks[block].key < span.end; block++) {
        const struct mp_slot *slot = &index->blocks[block];
        uint64_t offset = slot->key % layout->remote.page_bytes;
        if (offset & (offset - 1)) {
            mp_spans_add(owned, span.start, span.end);
            return;
        }
        add_pages(layout, owned, slot->key - GLIBC_HEADER_BYTES, mp_block_end(slot) + GLIBC_HEADER_BYTES);
    }
}

static void subtract(GArray **spans, GArray *owned)
{
    g_autoptr(GArray) whole = *spans;
    *spans = mp_spans_new();
    mp_spans_merge(owned);
    for (guint i = 0; i < whole->len; i++)
        for (struct mp_span rest = mp_spans_at(whole, i), part; mp_spans_take_outside(owned, &rest, &part);)
            g_array_append_val(*spans, part);
}

/*
 * jemalloc and mimalloc map without reserving swap, and the kernel keeps such mappings apart from others.
 * False if a block lies elsewhere, for then nothing tells the allocator's memory from the program's.
 */
static bool add_unreserved(const struct mp_block_index *index, GArray *owned)
{
    pid_t tid = index->job->layout->remote.tid;
    g_autofree char *text = mp_tasks_read(tid, tid, "smaps");
    g_autoptr(GArray) unreserved = mp_spans_new();
    struct mp_span span = {0};
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        char *end;
        uint64_t start = g_ascii_strtoull(line, &end, 16);
        if (*end == '-')
            span = (struct mp_span){start, g_ascii_strtoull(end + 1, NULL, 16)};
        else if (g_str_has_prefix(line, "VmFlags:") && strstr(line, " nr"))
            g_array_append_val(unreserved, span);
    }
    g_array_append_vals(owned, unreserved->data, unreserved->len);
    return mp_spans_have(unreserved, index->blocks[index->count / 2].key);
}

static GArray *list_owned(const struct mp_scan_job *job, const struct mp_thread_roots *threads)
{
    const GArray *ranges = job->ranges;
    const mp_layout *layout = job->layout;
    GArray *owned = g_array_copy(threads->reserved);
    for (guint i = 0; i < ranges->len; i++) {
        struct mp_span span = g_array_index(ranges, struct mp_mapped_range, i).span;
        add_pages(layout, owned, span.start, span.end);
    }
    for (guint i = 0; i < layout->segments->len; i++) {
        struct mp_span span = g_array_index(layout->segments, struct mp_data_segment, i).span;
        add_pages(layout, owned, span.start, span.end);
    }
    return owned;
}

GArray *mp_raw_mappings_and_heaps(const struct mp_scan_job *job, const struct mp_thread_roots *threads,
                                  bool without_bookkeeping)
{
    const GArray *maps = job->layout->maps;
    g_autoptr(GArray) owned = list_owned(job, threads);
    GArray *spans = mp_spans_new();
    for (guint i = 0; i < maps->len; i++) {
        const struct mp_mapping *mapping = &g_array_index(maps, struct mp_mapping, i);
        bool is_data =
            mapping->writable || is_anonymous_data(mapping) || strcmp(mapping->path, "[heap]") == 0;
        if (mapping->readable && is_data && mp_mapping_may_hold_pointers(mapping) &&
            strcmp(mapping->path, "[stack]") != 0)
            mp_spans_add(spans, mapping->start, mapping->end);
        if (without_bookkeeping && is_anonymous_data(mapping) && strstr(job->allocator, "jemalloc"))
            add_jemalloc_bookkeeping(job->layout, mapping, owned);
    }
    subtract(&spans, owned);
    mp_spans_merge(spans);
    return spans;
}

GArray *mp_raw_mappings_find(const struct mp_block_index *index, const struct mp_thread_roots *threads)
{
    const struct mp_scan_job *job = index->job;
    mp_layout *layout = job->layout;
    bool is_glibc = mp_scan_job_uses_glibc(job);
    g_autoptr(GArray) owned = list_owned(job, threads);
    GArray *spans = mp_spans_new();
    if ((!is_glibc || job->has_linked_allocator) && !add_unreserved(index, owned) && !is_glibc)
        return spans;
    for (guint i = 0; i < layout->maps->len; i++) {
        const struct mp_mapping *mapping = &g_array_index(layout->maps, struct mp_mapping, i);
        if (!is_anonymous_data(mapping))
            continue;
        mp_spans_add(spans, mapping->start, mapping->end);
        if (is_glibc)
            add_glibc_heaps(layout, mapping, owned);
    }
    subtract(&spans, owned);
    for (guint i = 0; is_glibc && i < spans->len; i++)
        add_glibc_blocks(index, mp_spans_at(spans, i), owned);
    subtract(&spans, owned);
    return spans;
}
