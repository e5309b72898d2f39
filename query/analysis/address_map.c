#include "query/analysis/address_map.h"

#include "query/analysis/block_cursor.h"
#include "query/analysis/numbers.h"

enum { LEAST_CELL_BYTES = 16, LEAST_GAP_BYTES = 1 << 20, MOST_REGIONS = 48, MOST_KEPT_BLOCKS = 1 << 20 };

struct extent {
    uint64_t start, end;
};

struct kept_block {
    struct extent extent;
    int64_t pool_id;
};

/*
 * One pass finds the regions and a second fills their cells. It reads again only what the first did not keep.
 */
struct first_pass {
    GArray *extents; /* for each stretch of LEAST_GAP_BYTES in which blocks start, how far they reach */
    GArray *kept;
    uint64_t first_unkept_id; /* 0 if all were kept */
};

static bool next_extent(mp_block_cursor *blocks, const mp_scope *scope, const struct mp_map_request *request,
                        struct extent *extent)
{
    while (mp_block_cursor_next(blocks)) {
        uint64_t address = (uint64_t)mp_block_get(blocks, MP_ALLOCATION_ADDRESS);
        extent->start = MAX(address, request->low);
        extent->end = MIN(address + (uint64_t)mp_block_get(blocks, MP_ALLOCATION_SIZE), request->high);
        if (extent->start < extent->end &&
            (blocks->account->tracked ? scope->pool_ids != NULL : blocks->sample_bytes == 0))
            return true;
    }
    return false;
}

static gint by_start(gconstpointer a, gconstpointer b)
{
    return MP_COMPARE(((const struct extent *)a)->start, ((const struct extent *)b)->start);
}

static gint widest_first(gconstpointer a, gconstpointer b)
{
    return MP_COMPARE(*(const uint64_t *)b, *(const uint64_t *)a);
}

static void find_extents(struct first_pass *pass, mp_block_cursor *blocks, const mp_scope *scope,
                         const struct mp_map_request *request)
{
    g_autoptr(GHashTable) numbers = g_hash_table_new(NULL, NULL); /* from 1 */
    for (struct extent block; next_extent(blocks, scope, request, &block);) {
        gpointer stretch = GSIZE_TO_POINTER(block.start / LEAST_GAP_BYTES);
        guint number = GPOINTER_TO_UINT(g_hash_table_lookup(numbers, stretch));
        if (number == 0) {
            number = g_array_append_val(pass->extents, block)->len;
            g_hash_table_insert(numbers, stretch, GUINT_TO_POINTER(number));
        }
        struct extent *known = &g_array_index(pass->extents, struct extent, number - 1);
        *known = (struct extent){MIN(known->start, block.start), MAX(known->end, block.end)};
        if (pass->kept->len < MOST_KEPT_BLOCKS)
            g_array_append_vals(pass->kept, &(struct kept_block){block, blocks->account->pool_id}, 1);
        else if (pass->first_unkept_id == 0)
            pass->first_unkept_id = mp_block_get(blocks, MP_ALLOCATION_ID);
    }
    g_array_sort(pass->extents, by_start);
}

/* Joins the extents that are at most that far apart. */
static void join_extents(GArray *extents, uint64_t gap_bytes)
{
    guint kept = 0;
    for (guint i = 0; i < extents->len; i++) {
        struct extent next = g_array_index(extents, struct extent, i);
        struct extent *last = kept > 0 ? &g_array_index(extents, struct extent, kept - 1) : NULL;
        if (last && (next.start <= last->end || next.start - last->end <= gap_bytes))
            last->end = MAX(last->end, next.end);
        else
            g_array_index(extents, struct extent, kept++) = next;
    }
    g_array_set_size(extents, kept);
}

static void join_into_regions(GArray *extents)
{
    join_extents(extents, LEAST_GAP_BYTES);
    if (extents->len <= MOST_REGIONS)
        return;
    g_autoptr(GArray) gaps = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    for (guint i = 1; i < extents->len; i++) {
        const struct extent *extent = &g_array_index(extents, struct extent, i);
        uint64_t gap_bytes = extent[0].start - extent[-1].end;
        g_array_append_val(gaps, gap_bytes);
    }
    g_array_sort(gaps, widest_first);
    join_extents(extents, g_array_index(gaps, uint64_t, MOST_REGIONS - 1));
}

static void lay_out(mp_address_map *map, const GArray *extents, uint64_t cells)
{
    uint64_t total_bytes = 0;
    for (guint i = 0; i < extents->len; i++)
        total_bytes +=
            g_array_index(extents, struct extent, i).end - g_array_index(extents, struct extent, i).start;
    while (total_bytes / map->cell_bytes > cells)
        map->cell_bytes *= 2;
    for (guint i = 0; i < extents->len; i++) {
        const struct extent *extent = &g_array_index(extents, struct extent, i);
        struct mp_map_region region = {.start = extent->start,
                                       .end = extent->end,
                                       .first_cell = extent->start / map->cell_bytes,
                                       .cells = g_array_new(FALSE, TRUE, sizeof(struct mp_map_cell))};
        g_array_set_size(region.cells, (guint)((extent->end - 1) / map->cell_bytes - region.first_cell + 1));
        g_array_append_val(map->regions, region);
    }
}

/* The pool is chosen by the Boyer-Moore majority vote, which needs no count for each pool. */
static void add_to_cell(struct mp_map_cell *cell, uint64_t bytes, int64_t pool_id)
{
    cell->used_bytes += bytes;
    cell->blocks++;
    if (cell->pool_id == pool_id) {
        cell->lead_bytes += bytes;
    } else if (cell->lead_bytes >= bytes) {
        cell->lead_bytes -= bytes;
    } else {
        cell->lead_bytes = bytes - cell->lead_bytes;
        cell->pool_id = pool_id;
    }
}

static void add_block(mp_address_map *map, struct extent block, int64_t pool_id)
{
    for (guint i = 0; i < map->regions->len; i++) {
        struct mp_map_region *region = &g_array_index(map->regions, struct mp_map_region, i);
        if (block.start < region->start || block.end > region->end)
            continue;
        region->live_bytes += block.end - block.start;
        region->blocks++;
        while (block.start < block.end) {
            uint64_t cell = block.start / map->cell_bytes;
            uint64_t bytes = MIN(block.end - block.start, map->cell_bytes - block.start % map->cell_bytes);
            add_to_cell(&g_array_index(region->cells, struct mp_map_cell, cell - region->first_cell), bytes,
                        pool_id);
            block.start += bytes;
        }
        return;
    }
}

mp_address_map *mp_address_map_make(const mp_scope *scope, const struct mp_map_request *request,
                                    GError **error)
{
    mp_address_map *map = g_new(mp_address_map, 1);
    map->cell_bytes = LEAST_CELL_BYTES;
    map->regions = g_array_new(FALSE, FALSE, sizeof(struct mp_map_region));
    struct mp_filter filter = mp_filter_all();
    mp_filter_live_at(&filter, (uint64_t)request->time_ns);
    g_autoptr(mp_block_cursor) blocks = mp_block_cursor_begin(scope, &filter, error);
    map->lacks_heap = blocks->sample_bytes > 0;
    g_autoptr(GArray) extents = g_array_new(FALSE, FALSE, sizeof(struct extent));
    g_autoptr(GArray) kept = g_array_new(FALSE, FALSE, sizeof(struct kept_block));
    struct first_pass pass = {.extents = extents, .kept = kept};
    find_extents(&pass, blocks, scope, request);
    join_into_regions(extents);
    lay_out(map, extents, MAX(request->cells, 1));

    for (guint i = 0; i < kept->len; i++) {
        const struct kept_block *block = &g_array_index(kept, struct kept_block, i);
        add_block(map, block->extent, block->pool_id);
    }
    if (pass.first_unkept_id == 0)
        return map;
    mp_filter_narrow(&filter, MP_ALLOCATION_ID, pass.first_unkept_id, UINT64_MAX);
    mp_block_cursor_restart(blocks, &filter);
    for (struct extent block; next_extent(blocks, scope, request, &block);)
        add_block(map, block, blocks->account->pool_id);
    return map;
}

void mp_address_map_free(mp_address_map *map)
{
    for (guint i = 0; i < map->regions->len; i++)
        g_array_unref(g_array_index(map->regions, struct mp_map_region, i).cells);
    g_array_unref(map->regions);
    g_free(map);
}
