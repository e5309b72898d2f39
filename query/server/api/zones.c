/* Single zones, searches and the zone tree. */
#include "query/analysis/zone_calls.h"
#include "query/analysis/zone_search.h"
#include "query/analysis/zone_tree.h"
#include "query/server/cache.h"
#include "query/server/routes.h"
#include "query/server/table.h"

enum { MOST_PARENTS = 1024, LISTED_CHILDREN = 100, MOST_TREE_ROWS = 50000 };

static json_t *with_source(json_t *row, const struct mp_zone_identity *zone)
{
    json_object_set_new(row, "function", mp_json_text(zone->function));
    json_object_set_new(row, "file", mp_json_text(zone->file));
    return MP_JSON_INTEGERS(row, {"line", zone->line});
}

/* Adds the source of a CPU zone's call, and names it by its label unless the program renamed this call. */
static json_t *identify(json_t *call, const mp_zone_nodes *nodes)
{
    const struct mp_zone_node_info *node = mp_zone_node_with_id(nodes, mp_json_field(call, "place_id"));
    if (!node)
        return call;
    if (g_strcmp0(json_string_value(json_object_get(call, "name")), node->zone->name) == 0)
        json_object_set_new(call, "name", mp_json_text(node->zone->label));
    return with_source(call, node->zone);
}

/* JSON's null if there is none. */
static json_t *read_call(struct mp_http_request *request, const mp_zone_nodes *nodes,
                         enum mp_zone_device device, int64_t id)
{
    mp_statement *call = mp_zone_call_select(request->db, device, id, &request->error);
    return identify(mp_json_first_row(call, &request->error), nodes);
}

static json_t *call_with_relatives(struct mp_http_request *request, enum mp_zone_device device)
{
    g_autoptr(mp_zone_nodes) nodes = mp_zone_nodes_read(request->db, &request->error);
    json_t *call = read_call(request, nodes, device, mp_request_integer(request, "id", 0, INT64_MAX));
    if (json_is_null(call))
        mp_fail(&request->error, "the capture has no such zone");
    json_t *parents = json_array();
    for (json_int_t id = mp_json_field(call, "parent_id"); id && json_array_size(parents) < MOST_PARENTS;) {
        json_t *parent = read_call(request, nodes, device, id);
        id = mp_json_field(parent, "parent_id");
        /* In a running program, a zone that has not ended is not there yet. */
        if (!json_is_null(parent))
            json_array_insert_new(parents, 0, parent);
    }
    json_t *children =
        mp_json_rows(mp_zone_children_select(request->db, device, mp_json_field(call, "id"),
                                             mp_json_field(call, "start_ns"),
                                             mp_json_field(call, "duration_ns"), &request->error),
                     &request->error);
    for (size_t i = 0; i < json_array_size(children); i++)
        identify(json_array_get(children, i), nodes);
    children = mp_table_json(
        request, (struct mp_json_table){.name = "children", .usual_rows = LISTED_CHILDREN}, children);
    json_t *submitter = device == MP_ZONE_ON_GPU
                            ? read_call(request, nodes, MP_ZONE_ON_CPU, mp_json_field(call, "zone_id"))
                            : NULL;
    return json_pack("{s:o, s:o, s:o, s:o*}", "zone", call, "parents", parents, "children", children,
                     "submitter", submitter);
}

json_t *mp_api_zone(struct mp_http_request *request)
{
    return call_with_relatives(request, MP_ZONE_ON_CPU);
}

json_t *mp_api_gpu_zone(struct mp_http_request *request)
{
    return call_with_relatives(request, MP_ZONE_ON_GPU);
}

/*
 * `name` means the zones of just that name if there are any, unless the search is `partial`. A row of the
 * zone tree has only CPU zones. Give the GPU's series back afterwards.
 */
static struct mp_zone_query begin_query(struct mp_http_request *request, const mp_scope *scope)
{
    const char *name = mp_request_text(request, "name");
    const mp_series *gpu = mp_cache_take_series(request, MP_SERIES_GPU);
    struct mp_zone_query query = {scope, scope->zone_node_ids ? NULL : gpu, name ? name : "", true};
    query.is_whole = name && !mp_request_text(request, "partial") &&
                     mp_zone_search_totals(&query, &request->error).calls > 0;
    return query;
}

/* It steps from the time `at`, or from the zone that starts then and has the id `zone_id` or `gpu_id`. */
json_t *mp_api_find_zone(struct mp_http_request *request)
{
    const char *which = mp_request_required(request, "which");
    enum mp_zone_search_kind kind = g_str_equal(which, "next")       ? MP_ZONE_NEXT
                                    : g_str_equal(which, "previous") ? MP_ZONE_PREVIOUS
                                                                     : MP_ZONE_LONGEST;
    bool from_gpu = mp_request_text(request, "gpu_id");
    struct mp_found_zone from = {mp_request_integer(request, "at", 0, MP_LATEST_NS),
                                 from_gpu ? MP_ZONE_ON_GPU : MP_ZONE_ON_CPU,
                                 mp_request_integer(request, from_gpu ? "gpu_id" : "zone_id", 0, INT64_MAX)};
    g_autoptr(mp_scope) scope = mp_request_scope(request);
    if (!scope)
        return NULL;
    struct mp_zone_query query = begin_query(request, scope);
    struct mp_found_zone found = mp_zone_search(&query, kind, from, &request->error);
    mp_cache_give_series(request, MP_SERIES_GPU);
    g_autoptr(mp_zone_nodes) nodes = mp_zone_nodes_read(request->db, &request->error);
    return read_call(request, nodes, found.device, found.id);
}

json_t *mp_api_zone_matches(struct mp_http_request *request)
{
    g_autoptr(mp_scope) scope = mp_request_scope(request);
    if (!scope)
        return NULL;
    struct mp_zone_query query = begin_query(request, scope);
    json_t *answer = json_pack("{s:b}", "whole", query.is_whole);
    struct mp_zone_matches sum = mp_zone_search_totals(&query, &request->error);
    query.is_whole = false;
    int64_t partial_calls = mp_zone_search_totals(&query, &request->error).calls;
    mp_cache_give_series(request, MP_SERIES_GPU);
    return MP_JSON_INTEGERS(answer, {"calls", sum.calls}, {"total_ns", sum.total_ns},
                            {"other_calls", partial_calls - sum.calls});
}

static json_t *total_json(const struct mp_zone_total *total)
{
    const struct mp_zone_timing *timing = &total->timing;
    const struct mp_thread_info *thread = total->thread;
    json_t *row = json_pack("{s:o, s:o, s:o?, s:o}", "name", mp_json_text(total->node->zone->label), "path",
                            mp_json_text(total->node->label_path), "thread_name",
                            mp_json_text(thread ? thread->name : NULL), "parent_share",
                            mp_json_number(total->parent_share));
    MP_JSON_INTEGERS(row, {"node", total->node->id}, {"depth", total->depth},
                     {"thread", thread ? thread->thread : 0}, {"calls", timing->calls},
                     {"open_calls", timing->open_calls}, {"total_ns", timing->total_ns},
                     {"self_ns", timing->self_ns}, {"suspended_ns", timing->suspended_ns},
                     {"running_ns", timing->total_ns - timing->suspended_ns}, {"max_ns", timing->max_ns},
                     {"p50_ns", total->p50_ns}, {"p99_ns", total->p99_ns},
                     {"alloc_count", total->alloc_count}, {"alloc_bytes", total->alloc_bytes},
                     {"live_bytes", total->live_bytes}, {"unfreed_bytes", total->unfreed_bytes});
    return with_source(row, total->node->zone);
}

json_t *mp_api_zone_tree(struct mp_http_request *request)
{
    g_autoptr(mp_scope) scope = mp_request_scope(request);
    unsigned options = mp_request_text(request, "threads") ? MP_ZONES_PER_THREAD : 0;
    g_autoptr(mp_zone_tree) tree = scope ? mp_zone_tree_build(scope, options, &request->error) : NULL;
    if (!tree)
        return NULL;
    json_t *rows = json_array();
    for (guint i = 0; i < MIN(tree->rows->len, MOST_TREE_ROWS); i++)
        json_array_append_new(rows, total_json(&g_array_index(tree->rows, struct mp_zone_total, i)));
    return json_pack("{s:o, s:I}", "rows", rows, "count", (json_int_t)tree->rows->len);
}
