/* The capture as a whole, from the summary tier. */
#include "query/analysis/leaks.h"
#include "query/analysis/notices.h"
#include "query/analysis/totals.h"
#include "query/server/routes.h"

enum { LISTED_SITES = 15, LISTED_PROBLEMS = 50, LISTED_PROCESSES = 10, CHOOSABLE_PROCESSES = 200 };

json_t *mp_api_status(struct mp_request *request)
{
    g_autofree char *file = g_path_get_basename(mp_capture_path(request->capture));
    g_autoptr(GPtrArray) sentences = mp_capture_notices(request->db, &request->error);
    json_t *notices = json_array();
    for (guint i = 0; i < sentences->len; i++)
        json_array_append_new(notices, mp_json_text(sentences->pdata[i]));
    return json_pack("{s:o, s:o, s:o, s:o}", "file", mp_json_text(file), "notices", notices, "capture",
                     MP_FIRST_ROW(request, "SELECT * FROM capture"), "pools",
                     MP_ROWS(request,
                             "SELECT *, pool_id NOT IN (SELECT pool_id FROM site_totals WHERE NOT tracked)"
                             " AS tracked FROM pools ORDER BY peak_bytes DESC, pool"));
}

static json_t *largest_processes(struct mp_request *request, int limit)
{
    return MP_ROWS(
        request,
        "SELECT id, pid, command, peak_bytes, end_ns, count(*) OVER () AS process_count,"
        " coalesce(end_ns, (SELECT duration_ns FROM capture)) - start_ns AS duration_ns,"
        " coalesce(ending, 'not yet') || coalesce(' ' || coalesce(signal, exit_code), '') AS ending"
        " FROM processes ORDER BY peak_bytes DESC LIMIT %d",
        limit);
}

json_t *mp_api_processes(struct mp_request *request)
{
    return largest_processes(request, CHOOSABLE_PROCESSES);
}

static json_t *peak_sites(struct mp_request *request, const mp_scope *scope)
{
    g_autoptr(GArray) totals = mp_stack_totals(scope, MP_MEASURE_PEAK, &request->error);
    json_t *rows = json_array();
    for (guint i = 0; totals && i < MIN(totals->len, LISTED_SITES); i++) {
        const struct mp_stack_total *total = &g_array_index(totals, struct mp_stack_total, i);
        json_t *row = json_pack("{s:I}", "bytes", (json_int_t)total->bytes);
        json_array_append_new(rows, mp_request_name_site(request, row, total->pool_id, total->stack_id));
    }
    return rows;
}

static json_t *leak_row(enum mp_leak_kind kind, int64_t bytes, int64_t blocks)
{
    return json_pack("{s:s, s:I, s:I}", "kind", mp_leak_kind_name(kind), "bytes", (json_int_t)bytes, "blocks",
                     (json_int_t)blocks);
}

static json_t *leak_summary(struct mp_request *request, const mp_scope *scope)
{
    g_autoptr(mp_leaks) leaks = mp_leaks_find(scope, NULL, &request->error);
    g_autofree char *reason = mp_leaks_unknown_reason(scope, &request->error);
    if (request->error)
        return NULL;
    json_t *kinds = json_array(), *sites = json_array();
    for (int kind = 0; kind < MP_LEAK_KINDS; kind++) {
        if (leaks->kinds[kind].blocks > 0)
            json_array_append_new(kinds, leak_row(kind, leaks->kinds[kind].bytes, leaks->kinds[kind].blocks));
    }
    for (guint i = 0; i < MIN(leaks->rows->len, LISTED_SITES); i++) {
        const struct mp_leak *leak = &g_array_index(leaks->rows, struct mp_leak, i);
        json_t *row = leak_row(leak->kind, leak->bytes, leak->blocks);
        json_array_append_new(sites, mp_request_name_site(request, row, leak->pool_id, leak->stack_id));
    }
    return json_pack("{s:o, s:o, s:o?}", "kinds", kinds, "sites", sites, "unknown_reason",
                     mp_json_text(reason));
}

json_t *mp_api_overview(struct mp_request *request)
{
    g_autoptr(mp_scope) scope = mp_request_scope(request);
    if (!scope)
        return NULL;
    json_t *answer = json_object();
    json_object_set_new(
        answer, "totals",
        MP_FIRST_ROW(request, "SELECT total(live_bytes) AS live_bytes, total(live_count) AS live_count,"
                              " total(total_bytes) AS total_bytes, total(total_count) AS total_count,"
                              " (SELECT total(count) FROM problem_counts) AS problem_count"
                              " FROM site_totals WHERE NOT tracked"));
    json_object_set_new(answer, "peak", MP_FIRST_ROW(request, "SELECT * FROM peaks WHERE pool IS NULL"));
    json_object_set_new(answer, "peak_sites", peak_sites(request, scope));
    json_object_set_new(answer, "leaks", leak_summary(request, scope));
    json_object_set_new(
        answer, "problems",
        MP_ROWS(request, "SELECT * FROM problems ORDER BY count DESC LIMIT %d", LISTED_PROBLEMS));
    json_object_set_new(answer, "processes", largest_processes(request, LISTED_PROCESSES));
    return answer;
}
