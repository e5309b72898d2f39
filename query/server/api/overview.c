/* The capture as a whole, with the figures that `memprof report` gives. */
#include "query/analysis/capture_facts.h"
#include "query/analysis/heap_totals.h"
#include "query/analysis/leaks.h"
#include "query/analysis/problems.h"
#include "query/analysis/processes.h"
#include "query/analysis/suppressed_blocks.h"
#include "query/analysis/uncounted.h"
#include "query/analysis/zone_nodes.h"
#include "query/server/routes.h"
#include "query/server/sites.h"
#include "query/server/table.h"

enum { LISTED_SITES = 15, LISTED_PROBLEMS = 50, LISTED_PROCESSES = 10, CHOOSABLE_PROCESSES = 200 };

static int highest_peak_first(const void *left, const void *right)
{
    return MP_COMPARE(((const struct mp_process_info *)right)->peak_bytes,
                      ((const struct mp_process_info *)left)->peak_bytes);
}

static json_t *largest_processes(struct mp_http_request *request, int64_t usual_rows)
{
    g_autoptr(GArray) processes = mp_processes_read(request->db, NULL, &request->error);
    g_array_sort(processes, highest_peak_first);
    json_t *rows = json_array();
    for (guint i = 0; i < processes->len; i++) {
        const struct mp_process_info *process = &g_array_index(processes, struct mp_process_info, i);
        g_autofree char *ending = mp_process_describe_ending(process);
        json_t *row =
            json_pack("{s:o, s:s, s:o}", "command", mp_json_text(process->command), "ending", ending,
                      "end_ns", process->ending ? json_integer(process->end_ns) : json_null());
        MP_JSON_INTEGERS(row, {"id", process->id}, {"pid", process->pid}, {"peak_bytes", process->peak_bytes},
                         {"duration_ns", (int64_t)((uint64_t)process->end_ns - (uint64_t)process->start_ns)});
        json_array_append_new(rows, row);
    }
    return mp_table_json(request, (struct mp_json_table){.name = "processes", .usual_rows = usual_rows},
                         rows);
}

json_t *mp_api_processes(struct mp_http_request *request)
{
    return largest_processes(request, CHOOSABLE_PROCESSES);
}

static json_t *peak_sites(struct mp_http_request *request, const mp_scope *scope, const struct mp_peak *peak)
{
    g_autoptr(GArray) by_callers =
        peak->bytes > 0 ? mp_peak_caller_totals(scope, peak, &request->error) : NULL;
    g_autoptr(GArray) sites = mp_totals_by_site(by_callers);
    g_autoptr(mp_site_callers) callers = mp_site_callers_new(by_callers);
    json_t *rows = json_array();
    for (guint i = 0; sites && i < sites->len; i++) {
        const struct mp_stack_total *site = &g_array_index(sites, struct mp_stack_total, i);
        json_array_append_new(rows,
                              MP_JSON_INTEGERS(json_object(), {"bytes", site->bytes},
                                               {"pool_id", site->pool_id}, {"stack_id", site->stack_id}));
    }
    return mp_table_json(request, (struct mp_json_table){"peak", LISTED_SITES, mp_site_finish_row, callers},
                         rows);
}

static int largest_leak_first(const void *left, const void *right)
{
    return MP_COMPARE(((const struct mp_leak *)right)->bytes, ((const struct mp_leak *)left)->bytes);
}

static void finish_leak(struct mp_http_request *request, json_t *row, const void *callers_by_kind)
{
    mp_site_callers *const *callers = callers_by_kind;
    mp_site_finish_row(request, row,
                       callers[mp_leak_kind_named(json_string_value(json_object_get(row, "kind")))]);
}

/* Reachable blocks have a table of their own, so that they crowd no leak out. */
static json_t *leak_table(struct mp_http_request *request, const mp_leaks *leaks, bool reachable)
{
    json_t *rows = json_array();
    mp_site_callers *callers[MP_LEAK_KINDS] = {NULL};
    for (guint i = 0; i < leaks->rows->len; i++) {
        const struct mp_leak *leak = &g_array_index(leaks->rows, struct mp_leak, i);
        if (leak->suppressed || (leak->kind == MP_LEAK_REACHABLE) != reachable)
            continue;
        if (!callers[leak->kind])
            callers[leak->kind] = mp_site_callers_new(leaks->by_callers[leak->kind]);
        json_t *row = json_pack("{s:s}", "kind", mp_leak_kind_name(leak->kind));
        json_array_append_new(rows,
                              MP_JSON_INTEGERS(row, {"bytes", leak->bytes}, {"blocks", leak->blocks},
                                               {"pool_id", leak->pool_id}, {"stack_id", leak->stack_id}));
    }
    json_t *table = mp_table_json(
        request,
        (struct mp_json_table){reachable ? "reachable" : "leaks", LISTED_SITES, finish_leak, callers}, rows);
    for (int kind = 0; kind < MP_LEAK_KINDS; kind++)
        g_clear_pointer(&callers[kind], mp_site_callers_free);
    return table;
}

static json_t *leaks_json(struct mp_http_request *request, const mp_scope *scope)
{
    g_autoptr(mp_leaks) leaks = mp_leaks_find(scope, &request->error);
    g_autofree char *reason = mp_leaks_unknown_reason(scope, &request->error);
    if (request->error)
        return NULL;
    json_t *kinds = json_object();
    for (int kind = 0; kind < MP_LEAK_KINDS; kind++)
        json_object_set_new(kinds, mp_leak_kind_name(kind),
                            MP_JSON_INTEGERS(json_object(), {"bytes", leaks->kinds[kind].bytes},
                                             {"blocks", leaks->kinds[kind].blocks}));
    g_array_sort(leaks->rows, largest_leak_first);
    g_autofree char *suppressed = mp_leaks_describe_suppressed(leaks);
    g_autofree char *snapshots = leaks->snapshots ? mp_snapshot_choice_describe(leaks->snapshots) : NULL;
    json_t *answer =
        json_pack("{s:o, s:o?, s:o, s:o, s:o?, s:o?}", "kinds", kinds, "suppressed", mp_json_text(suppressed),
                  "sites", leak_table(request, leaks, false), "reachable", leak_table(request, leaks, true),
                  "unknown_reason", mp_json_text(reason), "snapshots", mp_json_text(snapshots));
    return MP_JSON_INTEGERS(answer, {"younger_bytes", leaks->younger.bytes},
                            {"younger_blocks", leaks->younger.count}, {"ended_bytes", leaks->of_ended.bytes},
                            {"ended_blocks", leaks->of_ended.count});
}

static void finish_problem(struct mp_http_request *request, json_t *row, const void *data G_GNUC_UNUSED)
{
    int64_t stack_id = mp_json_field(row, "stack_id");
    if (stack_id)
        json_object_set_new(row, "stack",
                            mp_whole_stack_json(request, mp_json_field(row, "callers_id"), stack_id));
}

static json_t *problems_json(struct mp_http_request *request, const mp_problem_list *problems)
{
    json_t *rows = json_array();
    for (guint i = 0; i < problems->rows->len; i++) {
        const struct mp_problem_info *problem = &g_array_index(problems->rows, struct mp_problem_info, i);
        json_t *row = json_pack("{s:o, s:o}", "kind", mp_json_text(problem->kind), "detail",
                                mp_json_text(problem->detail));
        json_array_append_new(rows, MP_JSON_INTEGERS(row, {"count", problem->count},
                                                     {"callers_id", problem->callers_id},
                                                     {"stack_id", problem->stack_id}));
    }
    return mp_table_json(request, (struct mp_json_table){"problems", LISTED_PROBLEMS, finish_problem, NULL},
                         rows);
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
    bool lacks_blocks = mp_capture_lacks_blocks(scope->db, &request->error);
    json_t *parts = json_array();
    for (int part = 0; highest->is_split && part < MP_RESIDENT_PARTS; part++)
        json_array_append_new(parts, json_pack("{s:s, s:s, s:I}", "part", mp_resident_part_names[part].name,
                                               "meaning", mp_resident_part_meaning(part, lacks_blocks),
                                               "bytes", (json_int_t)highest->part_bytes[part]));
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

    g_autoptr(mp_problem_list) problems = mp_problem_list_read(request->db, -1, &request->error);
    json_object_set_new(answer, "problems", problems_json(request, problems));
    json_object_set_new(answer, "processes", largest_processes(request, LISTED_PROCESSES));
    return MP_JSON_INTEGERS(answer, {"problem_count", problems->total_count},
                            {"process_count", mp_processes_count(request->db, &request->error)});
}
