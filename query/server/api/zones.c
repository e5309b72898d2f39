/* Single zones, searches and the zone tree. */
#include "query/analysis/zone_search.h"
#include "query/analysis/zone_tree.h"
#include "query/server/routes.h"

enum { MOST_PARENTS = 1024, MOST_CHILD_NAMES = 100, MOST_TREE_ROWS = 50000 };

/* The CPU's zones and the GPU's, with the columns that they share. */
static const char cpu_zones[] =
    "(SELECT id, parent_id, name, start_ns, end_ns - start_ns AS duration_ns FROM zones)";
static const char gpu_zones[] = "gpu_zones";

static json_int_t field(const json_t *row, const char *name)
{
    return json_integer_value(json_object_get(row, name));
}

/* Takes the zone. Children are summed by name, and each sum has the id of its longest. */
static json_t *with_relatives(struct mp_request *request, const char *table, json_t *zone)
{
    if (json_is_null(zone))
        mp_fail(&request->error, "the capture has no such zone");
    json_t *parents = json_array();
    for (json_int_t id = field(zone, "parent_id"); id && json_array_size(parents) < MOST_PARENTS;) {
        json_t *parent = MP_FIRST_ROW(
            request, "SELECT id, parent_id, name, duration_ns FROM %s WHERE id = %lld", table, id);
        id = field(parent, "parent_id");
        /* In a running program, a zone that has not ended is not there yet. */
        if (!json_is_null(parent))
            json_array_insert_new(parents, 0, parent);
    }
    json_t *children = MP_ROWS(request,
                               "SELECT id, name, max(duration_ns) AS longest_ns, count(*) AS calls,"
                               " sum(duration_ns) AS duration_ns FROM %s"
                               " WHERE parent_id = %lld AND start_ns BETWEEN %lld AND %lld + %lld"
                               " GROUP BY name ORDER BY 5 DESC LIMIT %d",
                               table, field(zone, "id"), field(zone, "start_ns"), field(zone, "start_ns"),
                               field(zone, "duration_ns"), MOST_CHILD_NAMES);
    return json_pack("{s:o, s:o, s:o}", "zone", zone, "parents", parents, "children", children);
}

static json_t *cpu_zone(struct mp_request *request, int64_t id)
{
    return MP_FIRST_ROW(request,
                        "SELECT z.id, z.parent_id, z.name, z.start_ns, z.end_ns - z.start_ns AS duration_ns,"
                        " z.self_ns, z.open, z.frame, z.text, z.value, z.thread, z.thread_name, z.thread_id,"
                        " z.process_id, p.function, p.file, p.line"
                        " FROM zones z LEFT JOIN zone_places p ON p.id = z.place_id WHERE z.id = %lld",
                        (long long)id);
}

json_t *mp_api_zone(struct mp_request *request)
{
    return with_relatives(request, cpu_zones,
                          cpu_zone(request, mp_request_integer(request, "id", 0, INT64_MAX)));
}

json_t *mp_api_gpu_zone(struct mp_request *request)
{
    json_t *zone =
        MP_FIRST_ROW(request,
                     "SELECT g.*, t.name AS thread_name, max(0, duration_ns - (SELECT total(c.duration_ns)"
                     "  FROM gpu_zone_times c WHERE c.parent_id = g.id"
                     "  AND c.start_ns BETWEEN g.start_ns AND g.start_ns + g.duration_ns)) AS self_ns"
                     " FROM gpu_zones g LEFT JOIN threads t ON t.id = g.thread_id WHERE g.id = %lld",
                     (long long)mp_request_integer(request, "id", 0, INT64_MAX));
    json_t *answer = with_relatives(request, gpu_zones, zone);
    json_object_set_new(answer, "submitter", cpu_zone(request, field(zone, "zone_id")));
    return answer;
}

json_t *mp_api_find_zone(struct mp_request *request)
{
    const char *name = mp_request_text(request, "name"), *which = mp_request_required(request, "which");
    enum mp_zone_wish wish = g_str_equal(which, "next")       ? MP_ZONE_NEXT
                             : g_str_equal(which, "previous") ? MP_ZONE_PREVIOUS
                                                              : MP_ZONE_LONGEST;
    int64_t time_ns = mp_request_integer(request, "at", 0, MP_LATEST_NS);
    return cpu_zone(request,
                    mp_zone_search(request->capture, name ? name : "", wish, time_ns, &request->error));
}

json_t *mp_api_zone_matches(struct mp_request *request)
{
    return MP_FIRST_ROW(request,
                        "SELECT total(calls) AS calls, total(total_ns) AS total_ns FROM zone_totals"
                        " WHERE instr(lower(name), lower(%Q))",
                        mp_request_required(request, "name"));
}

static json_t *tree_row(const struct mp_zone_node *node)
{
    const struct {
        const char *name;
        int64_t value;
    } numbers[] = {
        {"depth", node->depth},
        {"thread", node->thread},
        {"calls", node->calls},
        {"total_ns", node->total_ns},
        {"self_ns", node->self_ns},
        {"max_ns", node->max_ns},
        {"p50_ns", node->p50_ns},
        {"p99_ns", node->p99_ns},
        {"alloc_count", node->alloc_count},
        {"alloc_bytes", node->alloc_bytes},
        {"live_bytes", node->live_bytes},
    };
    json_t *row = json_pack("{s:o?, s:o?, s:o?, s:o}", "name", mp_json_text(node->name), "path",
                            mp_json_text(node->path), "thread_name", mp_json_text(node->thread_name),
                            "parent_share", mp_json_number(node->parent_share));
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        json_object_set_new(row, numbers[i].name, json_integer(numbers[i].value));
    return row;
}

json_t *mp_api_zone_tree(struct mp_request *request)
{
    g_autoptr(mp_scope) scope = mp_request_scope(request);
    bool per_thread = mp_request_text(request, "threads");
    g_autoptr(GArray) nodes = scope ? mp_zone_tree(scope, per_thread, &request->error) : NULL;
    if (!nodes)
        return NULL;
    json_t *rows = json_array();
    for (guint i = 0; i < MIN(nodes->len, MOST_TREE_ROWS); i++) {
        const struct mp_zone_node *node = &g_array_index(nodes, struct mp_zone_node, i);
        json_t *row = tree_row(node);
        json_object_update_new(
            row, MP_FIRST_ROW(request, "SELECT function, file, line FROM zone_places WHERE id = %lld",
                              (long long)node->place_id));
        json_array_append_new(rows, row);
    }
    return json_pack("{s:o, s:I}", "rows", rows, "count", (json_int_t)nodes->len);
}
