/* Single blocks: the allocation list and the address map. */
#include <inttypes.h>

#include "query/analysis/address_map.h"
#include "query/analysis/block_rows.h"
#include "query/analysis/zone_nodes.h"
#include "query/server/routes.h"
#include "query/server/sites.h"
#include "query/text/units.h"

enum { MOST_ROWS = 1000, MOST_SKIPPED = 1000000, MOST_CELLS = 65536 };

/* The index of the chosen option. The first is the default. */
static int choose(struct mp_http_request *request, const char *argument, const char *const *options)
{
    const char *name = mp_request_text(request, argument);
    for (int i = 0; options[i]; i++) {
        if (!name || g_str_equal(name, options[i]))
            return i;
    }
    mp_fail(&request->error, "'%s' is no choice of %s", name, argument);
    return 0;
}

static int64_t integer_if_given(struct mp_http_request *request, const char *name, int64_t most)
{
    return mp_request_text(request, name) ? mp_request_integer(request, name, 0, most) : -1;
}

static void label_zone(json_t *block, const mp_zone_nodes *nodes, const char *id_key, const char *label_key)
{
    const struct mp_zone_node_info *node = mp_zone_node_with_id(nodes, mp_json_field(block, id_key));
    json_object_set_new(block, label_key, node ? mp_json_text(node->zone->label) : json_null());
}

static void name_block(struct mp_http_request *request, json_t *block, const mp_zone_nodes *nodes)
{
    struct mp_stack_total alone = {.pool_id = mp_json_field(block, "pool_id"),
                                   .stack_id = mp_json_field(block, "stack_id"),
                                   .callers_id = mp_json_field(block, "callers_id"),
                                   .value = 1};
    g_autoptr(GArray) totals = g_array_new(FALSE, FALSE, sizeof alone);
    g_autoptr(mp_site_callers) callers = mp_site_callers_new(g_array_append_val(totals, alone));
    mp_site_name_json(request, block, alone.pool_id, alone.stack_id, callers);
    label_zone(block, nodes, "place_id", "zone");
    label_zone(block, nodes, "free_place_id", "free_zone");
}

static struct mp_list_request requested_list(struct mp_http_request *request)
{
    static const char *const states[] = {[MP_STATE_ANY] = "all",
                                         [MP_STATE_FREED] = "freed",
                                         [MP_STATE_NEVER_FREED] = "unfreed",
                                         [MP_STATE_LIVE] = "live",
                                         [MP_STATE_LOST] = "lost",
                                         [MP_STATE_LEAKED] = "leaked",
                                         [MP_STATE_RETAINED] = "retained",
                                         NULL};
    static const char *const orders[] = {[MP_BY_AGE] = "time",
                                         [MP_BY_SIZE] = "size",
                                         [MP_BY_LIFETIME] = "lifetime",
                                         [MP_BY_ADDRESS] = "address",
                                         NULL};
    struct mp_list_request wanted = {
        .state = choose(request, "state", states),
        .order = choose(request, "order", orders),
        .is_reversed = mp_request_text(request, "reversed"),
        .live_at_ns = integer_if_given(request, "at", MP_LATEST_NS),
        .low = mp_request_integer(request, "low", 0, INT64_MAX),
        .high = integer_if_given(request, "high", INT64_MAX),
        .skip = (guint)mp_request_integer(request, "skip", 0, MOST_SKIPPED),
        .limit = (guint)mp_request_integer(request, "limit", MOST_ROWS, MOST_ROWS),
    };
    const char *least = mp_request_text(request, "least");
    if (least && !request->error)
        mp_parse_bytes(least, &wanted.least_bytes, &request->error);
    return wanted;
}

json_t *mp_api_allocation_totals(struct mp_http_request *request)
{
    struct mp_list_request wanted = requested_list(request);
    g_autoptr(mp_scope) scope = mp_request_scope(request);
    if (!scope)
        return NULL;
    struct mp_list_totals totals = mp_block_list_totals(scope, &wanted, &request->error);
    return MP_JSON_INTEGERS(json_object(), {"bytes", totals.listed.bytes}, {"count", totals.listed.count},
                            {"estimated_bytes", totals.estimated.bytes},
                            {"estimated_count", totals.estimated.count});
}

json_t *mp_api_allocations(struct mp_http_request *request)
{
    struct mp_list_request wanted = requested_list(request);
    g_autoptr(mp_scope) scope = mp_request_scope(request);
    if (!scope)
        return NULL;
    json_t *blocks = mp_json_rows(mp_block_rows_select(scope, &wanted, &request->error), &request->error);
    g_autoptr(mp_zone_nodes) nodes = mp_zone_nodes_read(request->db, &request->error);
    for (size_t i = 0; i < json_array_size(blocks); i++)
        name_block(request, json_array_get(blocks, i), nodes);
    return blocks;
}

static json_t *region_json(const struct mp_map_region *region, uint64_t cell_bytes)
{
    json_t *cells = json_array();
    for (guint i = 0; i < region->cells->len; i++) {
        const struct mp_map_cell *cell = &g_array_index(region->cells, struct mp_map_cell, i);
        json_array_append_new(cells, json_integer((json_int_t)cell->used_bytes));
        json_array_append_new(cells, json_integer((json_int_t)cell->blocks));
        json_array_append_new(cells, json_integer(cell->pool_id));
    }
    return json_pack("{s:o, s:I, s:I, s:I, s:o}", "address",
                     json_sprintf("0x%" PRIx64, region->first_cell * cell_bytes), "extent_bytes",
                     (json_int_t)(region->end - region->start), "live_bytes", (json_int_t)region->live_bytes,
                     "blocks", (json_int_t)region->blocks, "cells", cells);
}

json_t *mp_api_address_map(struct mp_http_request *request)
{
    struct mp_map_request wanted = {
        .time_ns = mp_request_integer(request, "at", 0, MP_LATEST_NS),
        .low = (uint64_t)mp_request_integer(request, "low", 0, INT64_MAX),
        .high = (uint64_t)mp_request_integer(request, "high", INT64_MAX, INT64_MAX),
        .cells = (uint64_t)mp_request_integer(request, "cells", MOST_CELLS, MOST_CELLS)};
    g_autoptr(mp_scope) scope = mp_request_scope(request);
    g_autoptr(mp_address_map) map = scope ? mp_address_map_make(scope, &wanted, &request->error) : NULL;
    if (!map)
        return NULL;
    json_t *regions = json_array();
    for (guint i = 0; i < map->regions->len; i++)
        json_array_append_new(
            regions, region_json(&g_array_index(map->regions, struct mp_map_region, i), map->cell_bytes));
    return json_pack("{s:I, s:o, s:b}", "cell_bytes", (json_int_t)map->cell_bytes, "regions", regions,
                     "lacks_heap", map->lacks_heap);
}
