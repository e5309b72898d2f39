#include "query/analysis/growth_budget.h"

#include <string.h>

#include "query/analysis/diff.h"
#include "query/text/error.h"

static bool parse_growth_limit(const struct mp_budget *budget, int64_t baseline, int64_t *limit,
                               GError **error)
{
    if (!g_str_has_suffix(budget->amount, "%"))
        return mp_budget_parse_limit(budget, limit, error);
    char *end;
    long double percent = strtold(budget->amount, &end);
    if (strspn(budget->amount, "0123456789.") != (size_t)(end - budget->amount) || end == budget->amount ||
        !g_str_equal(end + strspn(end, " "), "%"))
        return mp_fail(error, "'%s' is not a percentage: write it like 5%% or 0.5%%", budget->amount);
    *limit = (int64_t)MIN((long double)MAX(baseline, 0) * percent / 100, 0x1p62L);
    return true;
}

/* One capture's totals. `*unknown` is as for mp_budget_lost_totals. */
static GArray *measure_side(const struct mp_budget *budget, const mp_scope *scope, char **unknown,
                            GError **error)
{
    if (budget->measure == MP_MEASURE_PEAK)
        mp_require_whole_heap(scope, error);
    if (budget->measure != MP_MEASURE_LOST)
        return mp_site_totals(scope, budget->measure, error);
    g_autoptr(mp_leaks) leaks = mp_leaks_find(scope, error);
    return mp_budget_lost_totals(scope, leaks, unknown, error);
}

static GArray *grown_stacks(const struct mp_diff_request *request, GError **error)
{
    g_autoptr(GArray) changes = mp_diff(request, error);
    GArray *grown = g_array_new(FALSE, FALSE, sizeof(struct mp_stack_total));
    for (guint i = 0; changes && i < changes->len; i++) {
        const struct mp_change *change = &g_array_index(changes, struct mp_change, i);
        struct mp_stack_total total = {
            .pool_id = change->pool_id, .stack_id = change->stack_id, .value = mp_change_delta(change, 0)};
        if (total.value > 0 && change->side == MP_NEW)
            g_array_append_val(grown, total);
    }
    return grown;
}

static struct mp_budget_result *compare_totals(const struct mp_budget *budget, const GArray *old_totals,
                                               const GArray *new_totals, const char *label, GError **error)
{
    const struct mp_check *check = budget->check;
    struct mp_budget_result *result = mp_budget_add_result(
        budget, g_strconcat("growth of ", mp_measure_name(budget->measure), label, NULL));
    int64_t before = mp_totals_sum(old_totals), after = mp_totals_sum(new_totals);
    if (!parse_growth_limit(budget, before, &result->limit, error))
        return result;
    result->detail = g_strdup_printf("from %s to %s", mp_measure_quantity(budget->measure, before).text,
                                     mp_measure_quantity(budget->measure, after).text);
    result->actual = (int64_t)((uint64_t)after - (uint64_t)before);
    g_autoptr(mp_site_table) old_sites = mp_site_table_new();
    g_autoptr(mp_site_table) new_sites = mp_site_table_new();
    mp_site_table_add(old_sites, old_totals);
    mp_site_table_add(new_sites, new_totals);
    struct mp_diff_request request = {.dbs = {check->baseline->db, check->scope->db},
                                      .tables = {old_sites, new_sites},
                                      .measures = &budget->measure};
    if (result->actual > result->limit)
        result->culprits = grown_stacks(&request, error);
    mp_budget_doubt_figure(budget, check->scope, result, error);
    mp_budget_add_doubt(result, mp_doubt_claim(check->baseline, mp_budget_claim(budget), error));
    return result;
}

/* Where the figure for the heap leaves tracked blocks out, any growth of theirs gets a result of its own. */
static void judge_growth_of_measure(const struct mp_budget *budget, GError **error)
{
    g_autofree char *old_unknown = NULL;
    g_autofree char *new_unknown = NULL;
    g_autoptr(GArray) old_totals = measure_side(budget, budget->check->baseline, &old_unknown, error);
    g_autoptr(GArray) new_totals = measure_side(budget, budget->check->scope, &new_unknown, error);
    if (old_unknown)
        mp_fail(error, "%s", old_unknown);
    if (*error)
        return;
    if (mp_totals_headline(budget->check->scope, budget->measure, new_totals).includes_tracked) {
        mp_budget_add_doubt(compare_totals(budget, old_totals, new_totals, "", error),
                            g_steal_pointer(&new_unknown));
        return;
    }
    for (int tracked = false; tracked <= true; tracked++) {
        g_autoptr(GArray) old_part = mp_totals_if_tracked(old_totals, tracked);
        g_autoptr(GArray) new_part = mp_totals_if_tracked(new_totals, tracked);
        if (!tracked || mp_totals_sum(new_part) > mp_totals_sum(old_part))
            compare_totals(budget, old_part, new_part, tracked ? " (tracked)" : "", error);
    }
}

void mp_budget_judge_growth(const struct mp_budget *budget, GError **error)
{
    struct mp_budget one = *budget;
    if (budget->name && !mp_measure_parse(budget->name, &one.measure, error))
        return;
    /* A gate counts what every process left, also where it says "live". */
    if (one.measure == MP_MEASURE_LIVE || one.measure == MP_MEASURE_UNFREED)
        one.measure = mp_budget_unfreed_measure(budget->check->scope);
    judge_growth_of_measure(&one, error);
    one.measure = mp_budget_unfreed_measure(budget->check->scope);
    if (!budget->name && !*error)
        judge_growth_of_measure(&one, error);
}
