/* Single blocks: the allocation list and the address map. */
#include <inttypes.h>

#include "query/analysis/address_map.h"
#include "query/analysis/block_list.h"
#include "query/server/routes.h"
#include "query/text/units.h"

enum { MOST_ROWS = 1000, MOST_SKIPPED = 1000000, MOST_CELLS = 65536 };

struct option {
    const char *name, *sql;
};

/* The index of the chosen option. The first is the default. */
static int choose(struct mp_request *request, const char *argument, const struct option *options)
{
    const char *name = mp_request_text(request, argument);
    for (int i = 0; options[i].name; i++) {
        if (!name || g_str_equal(name, options[i].name))
            return i;
    }
    mp_fail(&request->error, "'%s' is no choice of %s", name, argument);
    return 0;
}

static int64_t integer_if_given(struct mp_request *request, const char *name, int64_t most)
{
    return mp_request_text(request, name) ? mp_request_integer(request, name, 0, most) : -1;
}

json_t *mp_api_allocations(struct mp_request *request)
{
    /* The ids settle the rows. These conditions, like live_at, only spare unpacking the freed ones. */
    static const struct option states[] = {[MP_STATE_ANY] = {"all", "1"},
                                           [MP_STATE_NEVER_FREED] = {"live", "free_ns IS NULL"},
                                           [MP_STATE_LOST] = {"lost", "free_ns IS NULL"},
                                           [MP_STATE_FREED] = {"freed", "1"},
                                           {0}};
    static const struct option orders[] = {
        [MP_OLDEST_FIRST] = {"time", "id"},
        [MP_LARGEST_FIRST] = {"size", "size DESC, id"},
        [MP_LONGEST_LIVED_FIRST] =
            {"lifetime", "coalesce(free_ns, (SELECT duration_ns FROM capture_info)) - alloc_ns DESC, id"},
        {0}};
    struct mp_list_request wanted = {
        .state = choose(request, "state", states),
        .order = choose(request, "order", orders),
        .live_at_ns = integer_if_given(request, "at", MP_LATEST_NS),
        .low = mp_request_integer(request, "low", 0, INT64_MAX),
        .high = integer_if_given(request, "high", INT64_MAX),
        .skip = (guint)mp_request_integer(request, "skip", 0, MOST_SKIPPED),
        .limit = (guint)mp_request_integer(request, "limit", MOST_ROWS, MOST_ROWS),
    };
    g_autoptr(mp_scope) scope = mp_request_scope(request);
    const char *least = mp_request_text(request, "least");
    if (!scope || (least && !mp_parse_bytes(least, &wanted.least_bytes, &request->error)))
        return NULL;

    g_autofree char *ids = mp_block_list_ids(scope, &wanted, &request->error);
    g_autofree char *source = wanted.live_at_ns < 0
                                  ? g_strdup("allocations")
                                  : g_strdup_printf("live_at(%" PRId64 ")", wanted.live_at_ns);
    return MP_ROWS(
        request,
        "SELECT id, format('0x%%x', address) AS address, size, alloc_ns, free_ns - alloc_ns AS lifetime_ns,"
        " kind, pool, thread, thread_name, frame, zone, zone_id, stack_id, function, file, line, callstack"
        " FROM %s WHERE id IN (%s) AND %s ORDER BY %s",
        source, ids, states[wanted.state].sql, orders[wanted.order].sql);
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

json_t *mp_api_address_map(struct mp_request *request)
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
    return json_pack("{s:I, s:o}", "cell_bytes", (json_int_t)map->cell_bytes, "regions", regions);
}
