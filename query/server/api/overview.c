/* The capture as a whole, with the figures that `memprof report` gives. */
#include "query/analysis/leaks.h"
#include "query/analysis/pools.h"
#include "query/analysis/problems.h"
#include "query/analysis/processes.h"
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

json_t *mp_api_processes(struct mp_request *request)
{
    g_autoptr(GArray) processes = mp_processes_read(request->db, NULL, &request->error);
    return largest_processes(processes, CHOOSABLE_PROCESSES);
}

static json_t *site_with_stack(struct mp_request *request, json_t *row, int64_t pool_id, int64_t stack_id,
                               const mp_site_callers *callers)
{
    json_object_set_new(row, "stack", mp_site_stack_json(request, pool_id, stack_id, callers));
    return mp_site_name_json(request, row, pool_id, stack_id, callers);
}

static json_t *peak_sites(struct mp_request *request, const mp_scope *scope, const struct mp_peak *peak)
{
    g_autoptr(GArray) by_callers = mp_peak_caller_totals(scope, peak, &request->error);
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

static json_t *leaks_json(struct mp_request *request, const mp_scope *scope)
{
    g_autoptr(mp_leaks) leaks = mp_leaks_find(scope, NULL, &request->error);
    g_autofree char *reason = mp_leaks_unknown_reason(scope, &request->error);
    if (request->error)
        return NULL;
    json_t *kinds = json_object(), *sites = json_array();
    for (int kind = 0; kind < MP_LEAK_KINDS; kind++)
        json_object_set_new(kinds, mp_leak_kind_name(kind),
                            MP_JSON_INTEGERS(json_object(), {"bytes", leaks->kinds[kind].bytes},
                                             {"blocks", leaks->kinds[kind].blocks}));
    for (guint i = 0; i < leaks->rows->len && json_array_size(sites) < LISTED_SITES; i++) {
        const struct mp_leak *leak = &g_array_index(leaks->rows, struct mp_leak, i);
        if (leak->suppressed)
            continue;
        json_t *row = json_pack("{s:s}", "kind", mp_leak_kind_name(leak->kind));
        MP_JSON_INTEGERS(row, {"bytes", leak->bytes}, {"blocks", leak->blocks});
        json_array_append_new(sites, site_with_stack(request, row, leak->pool_id, leak->stack_id, NULL));
    }
    return json_pack("{s:o, s:o, s:o?}", "kinds", kinds, "sites", sites, "unknown_reason",
                     mp_json_text(reason));
}

static json_t *problems_json(struct mp_request *request, const mp_problem_list *problems)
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

static json_t *pools_json(struct mp_request *request, const mp_scope *scope)
{
    g_autoptr(GArray) pools = mp_pool_totals(scope, &request->error);
    g_autoptr(GArray) unfreed = mp_stack_totals(scope, MP_MEASURE_UNFREED, &request->error);
    g_autoptr(GHashTable) unfreed_by_pool = mp_totals_by_pool(unfreed);
    g_autoptr(GHashTable) tracked_pools = mp_tracked_pools(request->db, &request->error);
    json_t *rows = json_array();
    for (guint i = 0; pools && i < pools->len; i++) {
        const struct mp_pool_total *pool = &g_array_index(pools, struct mp_pool_total, i);
        json_t *row =
            mp_pool_json(pool->id, pool->name,
                         scope->untracked ? MP_TRACKED_NONE : mp_tracked_share_of(tracked_pools, pool->id));
        MP_JSON_INTEGERS(row, {"live_bytes", pool->live.bytes}, {"live_count", pool->live.count},
                         {"unfreed_bytes", mp_pool_amount(unfreed_by_pool, pool->id).bytes},
                         {"peak_bytes", pool->peak_bytes}, {"total_bytes", pool->total.bytes},
                         {"total_count", pool->total.count});
        json_array_append_new(rows, row);
    }
    return rows;
}

static json_t *figures_json(struct mp_request *request, const mp_scope *scope, bool tracked)
{
    g_autofree char *source = mp_scope_summary(scope, MP_BY_SITE);
    return mp_json_first_row(
        mp_sql_prepare(
            request->db, &request->error,
            "SELECT total(live_bytes) AS live_bytes, total(live_count) AS live_count,"
            " total(unfreed_bytes) AS unfreed_bytes, total(unfreed_count) AS unfreed_count,"
            " total(total_bytes) AS total_bytes, total(total_count) AS total_count %s AND tracked = %d",
            source, tracked),
        &request->error);
}

json_t *mp_api_overview(struct mp_request *request)
{
    g_autoptr(mp_scope) scope = mp_request_scope(request);
    struct mp_peak peak;
    if (!scope || !mp_peak_find(scope, &peak, &request->error))
        return NULL;
    json_t *answer = json_object();
    json_object_set_new(answer, "heap",
                        MP_JSON_INTEGERS(figures_json(request, scope, false), {"peak_bytes", peak.bytes},
                                         {"peak_ns", peak.time_ns}));
    json_object_set_new(answer, "tracked", figures_json(request, scope, true));
    json_t *moment = mp_json_first_row(
        mp_sql_prepare(request->db, &request->error, "SELECT * FROM peaks WHERE pool IS NULL"),
        &request->error);
    json_object_set_new(answer, "peak",
                        mp_site_name_json(request, moment, 0, mp_json_field(moment, "stack_id"), NULL));
    json_object_set_new(answer, "peak_sites", peak_sites(request, scope, &peak));
    json_object_set_new(answer, "pools", pools_json(request, scope));
    json_object_set_new(answer, "leaks", leaks_json(request, scope));
    g_autoptr(mp_problem_list) problems = mp_problem_list_read(request->db, LISTED_PROBLEMS, &request->error);
    json_object_set_new(answer, "problems", problems_json(request, problems));
    g_autoptr(GArray) processes = mp_processes_read(request->db, NULL, &request->error);
    json_object_set_new(answer, "processes", largest_processes(processes, LISTED_PROCESSES));
    return MP_JSON_INTEGERS(answer, {"problem_count", problems->total_count},
                            {"process_count", processes->len});
}
