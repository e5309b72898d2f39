#include "query/analysis/budget_parts.h"

#include "query/analysis/cut_stacks.h"
#include "query/text/error.h"

static void clear_result(void *data)
{
    struct mp_budget_result *result = data;
    g_free(result->subject);
    g_free(result->detail);
    g_free(result->doubt);
    g_clear_pointer(&result->culprits, g_array_unref);
    g_clear_pointer(&result->callers, g_array_unref);
}

GArray *mp_budget_results_new(void)
{
    GArray *results = g_array_new(FALSE, TRUE, sizeof(struct mp_budget_result));
    g_array_set_clear_func(results, clear_result);
    return results;
}

struct mp_budget_result *mp_budget_add_result(const struct mp_budget *budget, char *subject)
{
    struct mp_budget_result result = {.subject = subject, .is_bytes = mp_measure_is_bytes(budget->measure)};
    g_array_append_val(budget->results, result);
    return &g_array_index(budget->results, struct mp_budget_result, budget->results->len - 1);
}

void mp_budget_add_doubt(struct mp_budget_result *result, char *doubt)
{
    if (result->doubt || result->actual > result->limit)
        g_free(doubt);
    else
        result->doubt = doubt;
}

enum mp_claim mp_budget_claim(const struct mp_budget *budget)
{
    if (budget->check->heap_only)
        return MP_CLAIM_SEEN_HEAP;
    enum mp_measure measure = budget->measure;
    bool is_traffic = measure == MP_MEASURE_BYTES || measure == MP_MEASURE_COUNT ||
                      measure == MP_MEASURE_FREED || measure == MP_MEASURE_CPU;
    return is_traffic ? MP_CLAIM_ALLOCATIONS : MP_CLAIM_MEMORY;
}

void mp_budget_doubt_cut_stacks(const struct mp_budget *budget, const mp_scope *scope,
                                struct mp_budget_result *result, GError **error)
{
    g_autofree char *missed = mp_describe_undecided(scope, budget->measure, error);
    mp_scope undecided = mp_scope_of_undecided(scope);
    g_autoptr(GArray) totals = missed ? mp_site_totals(&undecided, budget->measure, error) : NULL;
    int64_t most = result->actual;
    mp_add(&most, totals ? mp_totals_sum(totals) : 0);
    if (most > result->limit)
        mp_budget_add_doubt(result, g_steal_pointer(&missed));
}

void mp_budget_doubt_figure(const struct mp_budget *budget, const mp_scope *scope,
                            struct mp_budget_result *result, GError **error)
{
    if (*error || result->actual > result->limit)
        return;
    mp_budget_add_doubt(result, mp_doubt_claim(scope, mp_budget_claim(budget), error));
    mp_budget_doubt_cut_stacks(budget, scope, result, error);
}

bool mp_budget_parse_limit(const struct mp_budget *budget, int64_t *limit, GError **error)
{
    if (mp_measure_is_bytes(budget->measure))
        return mp_parse_bytes(budget->amount, limit, error);
    return g_ascii_string_to_signed(budget->amount, 10, 0, G_MAXINT64, limit, NULL) ||
           mp_fail(error, "'%s' is not a whole number", budget->amount);
}

GArray *mp_budget_lost_totals(const mp_scope *scope, const mp_leaks *leaks, char **unknown, GError **error)
{
    if (!leaks)
        return NULL;
    if (leaks->kinds[MP_LEAK_UNKNOWN].blocks > 0) {
        g_autofree char *reason = mp_leaks_unknown_reason(scope, error);
        *unknown =
            g_strdup_printf("it is not known whether %s never freed in %s were lost: %s",
                            mp_bytes(leaks->kinds[MP_LEAK_UNKNOWN].bytes).text,
                            mp_capture_path(scope->capture), reason ? reason : "the scan did not cover them");
    }
    g_autoptr(GArray) totals = g_array_new(FALSE, FALSE, sizeof(struct mp_stack_total));
    for (guint i = 0; i < leaks->rows->len; i++) {
        const struct mp_leak *leak = &g_array_index(leaks->rows, struct mp_leak, i);
        struct mp_stack_total total = {
            leak->pool_id, leak->stack_id, leak->bytes, leak->bytes, leak->blocks, 0, leak->tracked};
        g_array_append_vals(totals, &total, !leak->suppressed && leak->kind <= MP_LEAK_INDIRECT);
    }
    return mp_totals_by_site(totals);
}

enum mp_measure mp_budget_unfreed_measure(const mp_scope *scope)
{
    return mp_scope_has_window(scope) ? MP_MEASURE_RETAINED : MP_MEASURE_UNFREED;
}
