/* Single blocks: the allocation list and the address map. */
#include <inttypes.h>

#include "query/analysis/address_map.h"
#include "query/server/routes.h"
#include "query/text/units.h"

enum { MOST_ROWS = 1000, MOST_SKIPPED = 1000000, MOST_CELLS = 65536 };

struct option {
    const char *name, *sql;
};

/* The first option is the default. */
static const char *choose(struct mp_request *request, const char *argument, const struct option *options)
{
    const char *name = mp_request_text(request, argument);
    for (const struct option *option = options; option->name; option++) {
        if (!name || g_str_equal(name, option->name))
            return option->sql;
    }
    mp_fail(&request->error, "'%s' is no choice of %s", name, argument);
    return "";
}

static void where_scope(GString *sql, const mp_scope *scope)
{
    mp_where_window(sql, scope, "alloc_ns");
    mp_where_in(sql, "thread_id", scope->thread_ids);
    if (!scope->pool_ids && !scope->stack_ids && !scope->place_ids)
        return;
    g_string_append(sql,
                    " AND +account_id IN (SELECT a.id FROM accounts a JOIN site_totals s ON s.id = a.site_id"
                    " WHERE 1");
    mp_where_sites(sql, scope);
    mp_where_in(sql, "a.place_id", scope->place_ids);
    g_string_append(sql, ")");
}

json_t *mp_api_allocations(struct mp_request *request)
{
    static const struct option states[] = {{"all", "1"},
                                           {"live", "free_ns IS NULL"},
                                           {"lost", "free_ns IS NULL AND kind IN ('lost', 'indirect')"},
                                           {"freed", "free_ns IS NOT NULL"},
                                           {0}};
    static const struct option orders[] = {
        {"time", "id"},
        {"size", "size DESC, id"},
        {"lifetime", "coalesce(free_ns, (SELECT duration_ns FROM capture_info)) - alloc_ns DESC, id"},
        {0}};
    g_autoptr(mp_scope) scope = mp_request_scope(request);
    const char *least = mp_request_text(request, "least");
    int64_t least_bytes = 0;
    if (!scope || (least && !mp_parse_bytes(least, &least_bytes, &request->error)))
        return NULL;

    g_autoptr(GString) source = g_string_new("allocations");
    if (mp_request_text(request, "at"))
        g_string_printf(source, "live_at(%" PRId64 ")", mp_request_integer(request, "at", 0, MP_LATEST_NS));
    mp_sql_append(source, " WHERE %s", choose(request, "state", states));
    where_scope(source, scope);
    if (least_bytes > 0)
        mp_sql_append(source, " AND size >= %lld", (long long)least_bytes);
    if (mp_request_text(request, "high"))
        mp_sql_append(source, " AND address < %lld AND address + size > %lld",
                      (long long)mp_request_integer(request, "high", 0, INT64_MAX),
                      (long long)mp_request_integer(request, "low", 0, INT64_MAX));
    return MP_ROWS(
        request,
        "SELECT id, format('0x%%x', address) AS address, size, alloc_ns, free_ns - alloc_ns AS lifetime_ns,"
        " kind, pool, thread, thread_name, frame, zone, zone_id, stack_id, function, file, line, callstack"
        " FROM %s ORDER BY %s LIMIT %lld OFFSET %lld",
        source->str, choose(request, "order", orders),
        (long long)mp_request_integer(request, "limit", MOST_ROWS, MOST_ROWS),
        (long long)mp_request_integer(request, "skip", 0, MOST_SKIPPED));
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
