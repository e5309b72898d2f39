/* The capture as a whole, with the figures that `memprof report` gives. */
#include "query/analysis/heap_totals.h"
#include "query/analysis/leaks.h"
#include "query/analysis/problems.h"
#include "query/analysis/processes.h"
#include "query/analysis/uncounted.h"
#include "query/analysis/zone_nodes.h"
#include "query/server/routes.h"
#include "query/server/sites.h"

enum { LISTED_SITES = 15, LISTED_PROBLEMS = 50, LISTED_PROCESSES = 10, CHOOSABLE_PROCESSES = 200 };

static int highest_peak_first(const void *left, const void *right)
{
    return MP_COMPARE(((const struct mp_process_info *)right)->peak_bytes,
                      ((const struct mp_process_info *)left)->peak_bytes);
}

/* Sorts `processes`. */
static json_t *largest_processes(GArray *processes, guint limit)
{
    g_array_sort(processes, highest_peak_first);
    json_t *rows = json_array();
    for (guint i = 0; i < MIN(processes->len, limit); i++) {
        const struct mp_process_info *process = &g_array_index(processes, struct mp_process_info, i);
        g_autofree char *ending = mp_process_describe_ending(process);
        json_t *row =
            json_pack("{s:o, s:s, s:o}", "command", mp_json_text(process->command), "ending", ending,
                      "end_ns", process->ending ? json_integer(process->end_ns) : json_null());
        MP_JSON_INTEGERS(row, {"id", process->id}, {"pid", process->pid}, {"peak_bytes", process->peak_bytes},
                         {"duration_ns", (int64_t)((uint64_t)process->end_ns - (uint64_t)process->start_ns)});
        json_array_append_new(rows, row);
    }
    return rows;
}

json_t *mp_api_processes(struct mp_http_request *request)
{
    g_autoptr(GArray) processes = mp_processes_read(request->db, NULL, &request->error);
    return largest_processes(processes, CHOOSABLE_PROCESSES);
}

static json_t *site_with_stack(struct mp_http_request *request, json_t *row, int64_t pool_id,
                               int64_t stack_id, const mp_site_callers *callers)
{
    json_object_set_new(row, "stack", mp_site_stack_json(request, pool_id, stack_id, callers));
    return mp_site_name_json(request, row, pool_id, stack_id, callers);
}

static json_t *peak_sites(struct mp_http_request *request, const mp_scope *scope, const struct mp_peak *peak)
{
    g_autoptr(GArray) by_callers =
        peak->bytes > 0 ? mp_peak_caller_totals(scope, peak, &request->error) : NULL;
    g_autoptr(GArray) sites = mp_totals_by_site(by_callers);
    g_autoptr(mp_site_callers) callers = mp_site_callers_new(by_callers);
    json_t *rows = json_array();
    for (guint i = 0; sites && i < MIN(sites->len, LISTED_SITES); i++) {
        const struct mp_stack_total *site = &g_array_index(sites, struct mp_stack_total, i);
        json_t *row = MP_JSON_INTEGERS(json_object(), {"bytes", site->bytes});
        json_array_append_new(rows, site_with_stack(request, row, site->pool_id, site->stack_id, callers));
    }
    return rows;
}

static json_t *leaks_json(struct mp_http_request *request, const mp_scope *scope)
{
    g_autoptr(mp_leaks) leaks = mp_leaks_find(scope, &request->error);
    g_autofree char *reason = mp_leaks_unknown_reason(scope, &request->error);
    if (request->error)
        return NULL;
    json_t *kinds = json_object(), *sites = json_array();
    for (int kind = 0; kind < MP_LEAK_KINDS; kind++)
        json_object_set_new(kinds, mp_leak_kind_name(kind),
                            MP_JSON_INTEGERS(json_object(), {"bytes", leaks->kinds[kind].bytes},
                                             {"blocks", leaks->kinds[kind].blocks}));
    mp_site_callers *callers[MP_LEAK_KINDS] = {NULL};
    for (guint i = 0; i < leaks->rows->len && json_array_size(sites) < LISTED_SITES; i++) {
        const struct mp_leak *leak = &g_array_index(leaks->rows, struct mp_leak, i);
        if (leak->suppressed)
            continue;
        if (!callers[leak->kind])
            callers[leak->kind] = mp_site_callers_new(leaks->by_callers[leak->kind]);
        json_t *row = json_pack("{s:s}", "kind", mp_leak_kind_name(leak->kind));
        MP_JSON_INTEGERS(row, {"bytes", leak->bytes}, {"blocks", leak->blocks});
        json_array_append_new(
            sites, site_with_stack(request, row, leak->pool_id, leak->stack_id, callers[leak->kind]));
    }
    for (int kind = 0; kind < MP_LEAK_KINDS; kind++)
        g_clear_pointer(&callers[kind], mp_site_callers_free);
    g_autofree char *suppressed = mp_leaks_describe_suppressed(leaks);
    return json_pack("{s:o, s:o?, s:o, s:o?}", "kinds", kinds, "suppressed", mp_json_text(suppressed),
                     "sites", sites, "unknown_reason", mp_json_text(reason));
}

static json_t *problems_json(struct mp_http_request *request, const mp_problem_list *problems)
{
    json_t *rows = json_array();
    for (guint i = 0; i < problems->rows->len; i++) {
        const struct mp_problem_info *problem = &g_array_index(problems->rows, struct mp_problem_info, i);
        json_t *stack =
            problem->stack_id ? mp_whole_stack_json(request, problem->callers_id, problem->stack_id) : NULL;
        json_array_append_new(rows, json_pack("{s:o, s:I, s:o, s:o?}", "kind", mp_json_text(problem->kind),
                                              "count", (json_int_t)problem->count, "detail",
                                              mp_json_text(problem->detail), "stack", stack));
    }
    return rows;
}

static json_t *with_amounts(json_t *row, const struct mp_block_totals *blocks)
{
    return MP_JSON_INTEGERS(
        row, {"live_bytes", blocks->live.bytes}, {"live_count", blocks->live.count},
        {"unfreed_bytes", blocks->unfreed.bytes}, {"unfreed_count", blocks->unfreed.count},
        {"total_bytes", blocks->allocated.bytes}, {"total_count", blocks->allocated.count});
}

static json_t *with_peak(json_t *row, const struct mp_peak *peak)
{
    json_object_set_new(row, "peak_bytes",
                        peak->bytes == MP_UNKNOWN_PEAK ? json_null() : json_integer(peak->bytes));
    return MP_JSON_INTEGERS(row, {"peak_ns", peak->time_ns});
}

static json_t *pools_json(const GArray *pools)
{
    json_t *rows = json_array();
    for (guint i = 0; i < pools->len; i++) {
        const struct mp_pool_total *pool = &g_array_index(pools, struct mp_pool_total, i);
        json_t *row = mp_pool_json(pool->id, pool->name, pool->tracked_share);
        json_array_append_new(rows, with_peak(with_amounts(row, &pool->blocks), &pool->peak));
    }
    return rows;
}

static json_t *peak_moment_json(struct mp_http_request *request, const struct mp_peak *peak)
{
    g_autoptr(mp_peak_moment) moment = mp_peak_moment_read(request->db, peak, &request->error);
    g_autoptr(mp_zone_nodes) nodes = mp_zone_nodes_read(request->db, &request->error);
    if (request->error)
        return NULL;
    const struct mp_zone_node_info *node = mp_zone_node_with_id(nodes, moment->zone_id);
    json_t *row = json_pack("{s:o?, s:o?}", "frame", moment->frame < 0 ? NULL : json_integer(moment->frame),
                            "zone_path", node ? mp_json_text(node->label_path) : NULL);
    MP_JSON_INTEGERS(row, {"size", moment->size});
    return mp_site_name_json(request, row, moment->pool_id, moment->stack_id, NULL);
}

/* JSON's null if the heap explains the resident memory. */
static json_t *resident_json(struct mp_http_request *request, const mp_scope *scope)
{
    g_autoptr(GArray) processes = mp_resident_read(scope, &request->error);
    const struct mp_resident_process *process = mp_resident_unexplained(scope, processes, &request->error);
    if (!process)
        return json_null();
    const struct mp_resident_point *highest = mp_resident_point(process, process->highest);
    json_t *parts = json_array();
    for (int part = 0; highest->is_split && part < MP_RESIDENT_PARTS; part++)
        json_array_append_new(parts, json_pack("{s:s, s:s, s:I}", "part", mp_resident_part_names[part].name,
                                               "meaning", mp_resident_part_names[part].meaning, "bytes",
                                               (json_int_t)highest->part_bytes[part]));
    json_t *row = json_pack("{s:o, s:o}", "command", mp_json_text(process->command), "parts", parts);
    return MP_JSON_INTEGERS(row, {"pid", process->pid}, {"time_ns", highest->time_ns},
                            {"rss_bytes", highest->rss_bytes}, {"peak_rss_bytes", process->peak_rss_bytes});
}

json_t *mp_api_overview(struct mp_http_request *request)
{
    g_autoptr(mp_scope) scope = mp_request_scope(request);
    g_autoptr(mp_heap_totals) totals = scope ? mp_heap_totals_find(scope, &request->error) : NULL;
    if (!totals)
        return NULL;
    json_t *answer = json_object();
    json_object_set_new(answer, "heap", with_peak(with_amounts(json_object(), &totals->heap), &totals->peak));
    json_object_set_new(answer, "tracked", with_amounts(json_object(), &totals->tracked));
    json_object_set_new(answer, "pools", pools_json(totals->pools));
    json_object_set_new(answer, "peak", peak_moment_json(request, &totals->peak));
    json_object_set_new(answer, "peak_sites", peak_sites(request, scope, &totals->peak));
    json_object_set_new(answer, "leaks", leaks_json(request, scope));

    g_autofree char *blind_spot = mp_describe_blind_spot(scope, &request->error);
    json_object_set_new(answer, "blind_spot", blind_spot ? mp_json_text(blind_spot) : json_null());
    json_object_set_new(answer, "resident", resident_json(request, scope));

    g_autoptr(mp_problem_list) problems = mp_problem_list_read(request->db, LISTED_PROBLEMS, &request->error);
    json_object_set_new(answer, "problems", problems_json(request, problems));
    g_autoptr(GArray) processes = mp_processes_read(request->db, NULL, &request->error);
    json_object_set_new(answer, "processes", largest_processes(processes, LISTED_PROCESSES));
    return MP_JSON_INTEGERS(answer, {"problem_count", problems->total_count},
                            {"process_count", processes->len});
}
