/* What the timeline draws. The size of each answer is bounded by the pixels and tracks that it is for. */
#include "query/analysis/exact_curves.h"
#include "query/analysis/fibers.h"
#include "query/analysis/processes.h"
#include "query/analysis/tracked.h"
#include "query/analysis/zone_nodes.h"
#include "query/server/cache.h"
#include "query/server/routes.h"

static json_t *describe_owners(struct mp_http_request *request, enum mp_series_kind kind,
                               const GArray *threads)
{
    const mp_series *series = mp_cache_take_series(request, kind);
    json_t *rows = json_array();
    for (guint i = 0; i < series->owners->len; i++) {
        const struct mp_series_owner *owner = series->owners->pdata[i];
        json_t *row = json_pack("{s:I, s:o, s:I, s:I, s:I, s:I}", "id", (json_int_t)owner->id, "name",
                                mp_json_text(owner->name), "pid", (json_int_t)owner->pid, "count",
                                (json_int_t)owner->count, "depth", (json_int_t)owner->deepest, "first_ns",
                                (json_int_t)owner->first_ns);
        MP_JSON_INTEGERS(row, {"context_id", owner->context_id}, {"thread_id", owner->thread_id});
        const struct mp_thread_info *thread = mp_thread_with_id(threads, owner->thread_id);
        if (thread) {
            json_object_set_new(row, "thread", json_integer(thread->thread));
            json_object_set_new(row, "thread_name", mp_json_text(thread->name));
        }
        json_array_append_new(rows, row);
    }
    mp_cache_give_series(request, kind);
    return rows;
}

static int by_process_then_thread(const void *left, const void *right)
{
    const struct mp_thread_info *a = *(void *const *)left, *b = *(void *const *)right;
    return a->process_id != b->process_id ? MP_COMPARE(a->process_id, b->process_id)
                                          : MP_COMPARE(a->thread, b->thread);
}

/* The threads that have zones, each with the depth of its deepest. Those may all be of fibers. */
static json_t *describe_threads(struct mp_http_request *request, const GArray *threads)
{
    g_autoptr(mp_zone_nodes) nodes = mp_zone_nodes_read(request->db, &request->error);
    g_autoptr(GHashTable) depths = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) shown = g_ptr_array_new();
    for (guint i = 0; i < nodes->rows->len; i++) {
        const struct mp_zone_node_info *node = &g_array_index(nodes->rows, struct mp_zone_node_info, i);
        gpointer thread = (gpointer)mp_thread_with_id(threads, node->thread_id);
        int deepest = GPOINTER_TO_INT(g_hash_table_lookup(depths, thread));
        if (thread && g_hash_table_insert(depths, thread, GINT_TO_POINTER(MAX(deepest, node->depth))))
            g_ptr_array_add(shown, thread);
    }
    g_ptr_array_sort(shown, by_process_then_thread);
    json_t *rows = json_array();
    for (guint i = 0; i < shown->len; i++) {
        const struct mp_thread_info *thread = shown->pdata[i];
        json_t *row = json_pack("{s:o?}", "name", mp_json_text(thread->name));
        MP_JSON_INTEGERS(row, {"id", thread->id}, {"thread", thread->thread}, {"pid", thread->pid},
                         {"depth", GPOINTER_TO_INT(g_hash_table_lookup(depths, thread))});
        json_array_append_new(rows, row);
    }
    return rows;
}

/* The first tracks of fibers. Each has the id by which its lanes are asked for. */
static void describe_fibers(struct mp_http_request *request, json_t *answer)
{
    enum { MOST_FIBERS = 2000 };
    g_autoptr(GArray) fibers = mp_fibers_read(request->db, &request->error);
    json_t *rows = json_array();
    for (guint i = 0; i < MIN(fibers->len, MOST_FIBERS); i++) {
        const struct mp_fiber_info *fiber = &g_array_index(fibers, struct mp_fiber_info, i);
        json_t *row = json_pack("{s:o, s:b}", "name", mp_json_text(fiber->name), "shared", fiber->is_shared);
        json_array_append_new(rows, MP_JSON_INTEGERS(row, {"id", -(int64_t)(uint32_t)fiber->id},
                                                     {"pid", fiber->pid}, {"depth", fiber->depth}));
    }
    json_object_set_new(MP_JSON_INTEGERS(answer, {"fiber_count", fibers->len}), "fibers", rows);
}

json_t *mp_api_tracks(struct mp_http_request *request)
{
    static const char *const keys[MP_SERIES_KINDS] = {[MP_SERIES_GPU] = "gpu",
                                                      [MP_SERIES_FRAMES] = "frame_sets",
                                                      [MP_SERIES_MESSAGES] = "messages",
                                                      [MP_SERIES_PLOTS] = "plots"};
    g_autoptr(GArray) threads = mp_threads_read(request->db, NULL, &request->error);
    json_t *answer = json_pack("{s:o, s:o}", "threads", describe_threads(request, threads), "snapshots",
                               mp_api_snapshots(request));
    describe_fibers(request, answer);
    for (int kind = 0; kind < MP_SERIES_KINDS; kind++)
        json_object_set_new(answer, keys[kind], describe_owners(request, kind, threads));
    return answer;
}

/* Only the labels in use are sent, numbered anew. */
struct label_list {
    const mp_labels *all;
    GHashTable *numbers; /* from 1 */
    json_t *used;
};

static int64_t label_index(struct label_list *list, uint32_t label)
{
    guint number = GPOINTER_TO_UINT(g_hash_table_lookup(list->numbers, GUINT_TO_POINTER(label)));
    if (number == 0) {
        const struct mp_label *found = mp_labels_get(list->all, label);
        json_array_append_new(list->used,
                              json_pack("[o, o]", mp_json_text(found->name), mp_json_color(found->color)));
        number = (guint)json_array_size(list->used);
        g_hash_table_insert(list->numbers, GUINT_TO_POINTER(label), GUINT_TO_POINTER(number));
    }
    return number - 1;
}

static json_t *lanes_json(const mp_lane_set *lanes, const mp_labels *labels)
{
    g_autoptr(GHashTable) numbers = g_hash_table_new(NULL, NULL);
    struct label_list list = {labels, numbers, json_array()};
    json_t *rows = json_array();
    for (guint i = 0; i < lanes->all->len; i++) {
        const struct mp_lane *lane = lanes->all->pdata[i];
        json_t *spans = json_array();
        for (guint k = 0; k < lane->spans->len; k++) {
            const struct mp_time_span *span = &g_array_index(lane->spans, struct mp_time_span, k);
            int64_t fields[] = {span->start_ns, span->end_ns - span->start_ns,  span->count, span->busy_ns,
                                span->id,       label_index(&list, span->label)};
            for (size_t field = 0; field < G_N_ELEMENTS(fields); field++)
                json_array_append_new(spans, json_integer(fields[field]));
        }
        json_array_append_new(rows, json_pack("{s:I, s:I, s:o}", "owner", (json_int_t)lane->owner, "depth",
                                              (json_int_t)lane->depth, "spans", spans));
    }
    return json_pack("{s:o, s:o}", "labels", list.used, "lanes", rows);
}

json_t *mp_api_zones(struct mp_http_request *request)
{
    struct mp_viewport view = mp_request_viewport(request);
    g_autoptr(GHashTable) owners = mp_request_owners(request);
    mp_zone_index *index = mp_cache_take_zones(request);
    g_autoptr(mp_lane_set) lanes =
        mp_zone_index_show(index, request->capture, owners, &view, &request->error);
    json_t *answer = lanes_json(lanes, mp_zone_index_labels(index));
    mp_cache_give_zones(request);
    return answer;
}

static json_t *show_series(struct mp_http_request *request, enum mp_series_kind kind)
{
    struct mp_viewport view = mp_request_viewport(request);
    g_autoptr(GHashTable) owners = mp_request_owners(request);
    g_autoptr(mp_lane_set) lanes = mp_lane_set_new();
    const mp_series *series = mp_cache_take_series(request, kind);
    mp_lane_set_show(lanes, series->lanes, owners, &view, 0, INT64_MAX);
    json_t *answer = lanes_json(lanes, series->labels);
    mp_cache_give_series(request, kind);
    return answer;
}

json_t *mp_api_gpu_zones(struct mp_http_request *request)
{
    return show_series(request, MP_SERIES_GPU);
}

json_t *mp_api_frames(struct mp_http_request *request)
{
    return show_series(request, MP_SERIES_FRAMES);
}

json_t *mp_api_messages(struct mp_http_request *request)
{
    return show_series(request, MP_SERIES_MESSAGES);
}

static json_t *curve_json(const GArray *curve)
{
    json_t *points = json_array();
    for (guint i = 0; i < curve->len; i++) {
        const struct mp_point *point = &g_array_index(curve, struct mp_point, i);
        json_array_append_new(points, json_pack("[I, o, o, o]", (json_int_t)point->time_ns,
                                                mp_json_number(point->last), mp_json_number(point->low),
                                                mp_json_number(point->high)));
    }
    return points;
}

json_t *mp_api_plots(struct mp_http_request *request)
{
    struct mp_viewport view = mp_request_viewport(request);
    g_autoptr(GHashTable) owners = mp_request_owners(request);
    const mp_series *series = mp_cache_take_series(request, MP_SERIES_PLOTS);
    json_t *plots = json_array();
    for (guint i = 0; i < series->owners->len; i++) {
        const struct mp_series_owner *plot = series->owners->pdata[i];
        if (!g_hash_table_contains(owners, &plot->id))
            continue;
        g_autoptr(GArray) curve = mp_plot_curve(plot, &view);
        json_array_append_new(plots, json_pack("[I, o]", (json_int_t)plot->id, curve_json(curve)));
    }
    mp_cache_give_series(request, MP_SERIES_PLOTS);
    return plots;
}

static json_t *memory_json(struct mp_http_request *request, mp_memory_curves *curves,
                           const struct mp_viewport *view)
{
    if (mp_request_is_untracked(request))
        mp_memory_curves_leave_out_tracked(curves, request->capture, view, &request->error);
    g_autoptr(GHashTable) tracked_pools = mp_tracked_pools(request->db, &request->error);
    json_t *pools = json_array();
    for (guint i = 1; i < curves->count; i++) {
        const struct mp_pool_curve *pool = &curves->pools[i];
        if (mp_request_is_untracked(request) &&
            mp_tracked_share_of(tracked_pools, pool->id) == MP_TRACKED_ALL)
            continue;
        json_array_append_new(pools, json_pack("{s:I, s:o, s:o}", "pool_id", (json_int_t)pool->id, "pool",
                                               mp_json_text(pool->name), "points", curve_json(pool->curve)));
    }
    return json_pack("{s:o, s:o}", "pools", pools, "heap", curve_json(curves->pools[0].curve));
}

json_t *mp_api_memory(struct mp_http_request *request)
{
    struct mp_viewport view = mp_request_viewport(request);
    g_autoptr(mp_memory_curves) curves = mp_memory_curves_by_interval(request->db, &view, &request->error);
    return memory_json(request, curves, &view);
}

json_t *mp_api_exact_memory(struct mp_http_request *request)
{
    struct mp_viewport view = mp_request_viewport(request);
    g_autoptr(mp_memory_curves) curves = mp_memory_curves_exact(request->capture, &view, &request->error);
    return curves ? memory_json(request, curves, &view) : json_null();
}

json_t *mp_api_rss(struct mp_http_request *request)
{
    struct mp_viewport view = mp_request_viewport(request);
    g_autoptr(GArray) curve = mp_rss_curve(request->db, &view, &request->error);
    return curve_json(curve);
}
