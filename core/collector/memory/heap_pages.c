#include "core/collector/memory/heap_pages.h"

#include "core/collector/heap/block_pages.h"

enum {
    LOADERS_BYTES = 1 << 20,     /* less than this is the dynamic loader's tables, not the program's */
    BOOKKEEPING_BYTES = 8 << 20, /* allocators other than glibc's keep theirs in mappings up to this size */
    HUGE_PAGE_BYTES = 2 << 20,   /* may be resident beyond the last block of a heap */
};

struct mp_heap_pages {
    struct mp_heap_view heap;
    bool is_glibc;
    GArray *vacated; /* all that the table of blocks had to tell, up to the last reading */
    struct mp_heap_outline inherited;
    uint64_t most_bytes;
};

struct mp_heap_pages *mp_heap_pages_new(struct mp_heap_view heap, bool is_glibc)
{
    struct mp_heap_pages pages = {.heap = heap, .is_glibc = is_glibc, .vacated = mp_address_set_new()};
    return g_memdup2(&pages, sizeof pages);
}

void mp_heap_pages_leave_glibc(struct mp_heap_pages *pages)
{
    pages->is_glibc = false;
}

void mp_heap_pages_free(struct mp_heap_pages *pages)
{
    g_array_unref(pages->vacated);
    mp_heap_outline_clear(&pages->inherited);
    g_free(pages);
}

void mp_heap_outline_clear(struct mp_heap_outline *outline)
{
    g_clear_pointer(&outline->used, g_array_unref);
}

static GArray *list_large_blocks(const struct mp_heap_pages *pages)
{
    GArray *blocks = mp_blocks_list_large(pages->heap.blocks);
    for (guint i = 0; i < pages->heap.inherited_tables->len; i++) {
        g_autoptr(GArray) inherited = mp_blocks_list_large(pages->heap.inherited_tables->pdata[i]);
        g_array_append_vals(blocks, inherited->data, inherited->len);
    }
    return blocks;
}

/* Where blocks lie or have lain, but for the regions of the table of blocks. Not sorted. */
static GArray *list_used(const struct mp_heap_pages *pages, const GArray *large_blocks)
{
    GArray *used = g_array_copy(pages->vacated);
    mp_address_set_add_all(used, pages->heap.blocks->vacated);
    mp_address_set_add_all(used, large_blocks);
    if (pages->inherited.used)
        mp_address_set_add_all(used, pages->inherited.used);
    return used;
}

struct mp_heap_outline mp_heap_pages_outline(const struct mp_heap_pages *parent)
{
    g_autoptr(GArray) large_blocks = list_large_blocks(parent);
    GArray *used = list_used(parent, large_blocks);
    mp_blocks_list_regions(parent->heap.blocks, used);
    return (struct mp_heap_outline){used};
}

void mp_heap_pages_inherit(struct mp_heap_pages *child, struct mp_heap_outline *outline)
{
    mp_heap_outline_clear(&child->inherited);
    child->inherited = *outline;
    *outline = (struct mp_heap_outline){0};
}

static uint64_t bytes_outside(const GArray *resident, const struct mp_span *block)
{
    return block->end - block->start - mp_address_set_bytes_in(resident, *block);
}

static uint64_t count_absent(const struct mp_heap_view *heap, const GArray *large_blocks,
                             const GArray *resident)
{
    uint64_t bytes = mp_blocks_small_bytes_outside(heap->blocks, resident);
    MP_SPANS_EACH (large_blocks, block)
        bytes += bytes_outside(resident, block);
    for (guint i = 0; i < heap->inherited_tables->len; i++)
        bytes += mp_blocks_small_bytes_outside(heap->inherited_tables->pdata[i], resident);
    return bytes;
}

static void collect_vacated(struct mp_heap_pages *pages)
{
    mp_address_set_add_all(pages->vacated, pages->heap.blocks->vacated);
    mp_address_set_sort(pages->vacated);
    g_array_set_size(pages->heap.blocks->vacated, 0);
}

/* Outside its heaps, glibc unmaps a block as it is freed, and anybody may get those addresses next. */
static void forget_unmapped(struct mp_heap_pages *pages, const struct mp_rss_reading *reading)
{
    g_autoptr(GArray) unmapped = pages->vacated;
    pages->vacated = mp_address_set_take(unmapped, reading->glibc_areas);
}

/* Sorts the pages in which no block has been by the mappings that they lie in. */
static void weigh_unused(const struct mp_heap_pages *pages, const struct mp_rss_reading *reading,
                         const GArray *used, struct mp_heap_residence *found)
{
    g_autoptr(GArray) unused = g_array_copy(reading->other_pages);
    mp_address_set_remove(unused, used);
    mp_blocks_remove_regions(pages->heap.blocks, unused);
    MP_SPANS_EACH (reading->areas, area) {
        uint64_t bytes = mp_address_set_bytes_in(unused, *area);
        bool has_had_blocks = mp_address_set_bytes_in(reading->other_pages, *area) > bytes ||
                              mp_address_set_bytes_in(used, *area);
        if (pages->is_glibc && has_had_blocks && mp_address_set_bytes_in(reading->glibc_areas, *area))
            found->unseen_bytes += bytes - MIN(bytes, HUGE_PAGE_BYTES);
        else if (pages->is_glibc || (!has_had_blocks && area->end - area->start > BOOKKEEPING_BYTES))
            found->raw_mapped_bytes += bytes;
    }
    if (found->raw_mapped_bytes < (pages->is_glibc ? LOADERS_BYTES : BOOKKEEPING_BYTES / 2))
        found->raw_mapped_bytes = 0;
}

static GArray *sorted(GArray *set)
{
    mp_address_set_sort(set);
    return set;
}

struct mp_heap_residence mp_heap_pages_weigh(struct mp_heap_pages *pages,
                                             const struct mp_rss_reading *reading, bool is_still)
{
    const struct mp_heap_view *heap = &pages->heap;
    if (pages->inherited.used)
        mp_address_set_sort(pages->inherited.used);
    g_autoptr(GArray) large_blocks = list_large_blocks(pages);
    g_autoptr(GArray) ever_used = sorted(list_used(pages, large_blocks));
    uint64_t region_bytes = (uint64_t)heap->blocks->regions.count << MP_REGION_SHIFT;
    pages->most_bytes = MAX(pages->most_bytes, mp_address_set_bytes(ever_used) + region_bytes);
    bool has_gaps = *heap->has_gaps || *heap->is_partial;
    struct mp_heap_residence found = {.most_bytes = has_gaps ? UINT64_MAX : pages->most_bytes};

    /* What was freed since the last reading may have been resident during this one. */
    if (is_still)
        collect_vacated(pages);
    if (pages->is_glibc && reading->is_split)
        forget_unmapped(pages, reading);
    collect_vacated(pages);
    if (!reading->is_split)
        return found;
    found.absent_bytes = count_absent(heap, large_blocks, reading->other_pages);
    g_autoptr(GArray) used = sorted(list_used(pages, large_blocks));
    if (!has_gaps)
        weigh_unused(pages, reading, used, &found);
    return found;
}
