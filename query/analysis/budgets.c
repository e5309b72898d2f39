#include "query/analysis/budgets.h"

#include <string.h>

#include "query/analysis/busiest.h"
#include "query/analysis/capture_facts.h"
#include "query/analysis/growth_budget.h"
#include "query/analysis/peak.h"
#include "query/analysis/resident.h"
#include "query/analysis/snapshot_blocks.h"
#include "query/text/error.h"
#include "query/text/units.h"

/* Takes `text`, which may be NULL. */
static void add_detail(struct mp_budget_result *result, char *text)
{
    g_autofree char *more = text;
    g_autofree char *before = g_steal_pointer(&result->detail);
    result->detail =
        before && more ? g_strconcat(before, "; ", more, NULL) : g_strdup(before ? before : more);
}

/* Says which snapshots a result is of. A process that was left out may have broken the budget. */
static void add_snapshots(const mp_scope *scope, const mp_snapshot_choice *choice,
                          struct mp_budget_result *result, GError **error)
{
    g_autofree char *snapshots = mp_snapshot_choice_describe(choice);
    if (!snapshots)
        return;
    add_detail(result, scope->since ? g_strdup_printf("gained from '%s' to %s", scope->since, snapshots)
                                    : g_strconcat("in ", snapshots, NULL));
    if (choice->notes->len > 0)
        mp_budget_add_doubt(result, g_strdup(choice->notes->pdata[0]));
    g_autofree char *cut_short = mp_scope_names_snapshot(scope) ? NULL : mp_describe_early_end(scope, error);
    if (cut_short)
        mp_budget_add_doubt(result,
                            g_strdup_printf("it is kept in %s, but %s; --snapshot latest judges that moment",
                                            snapshots, cut_short));
}

static void judge_lost(const struct mp_budget *budget, GError **error)
{
    const mp_scope *scope = budget->check->scope;
    struct mp_budget_result *result = mp_budget_add_result(budget, g_strdup("lost"));
    if (!mp_budget_parse_limit(budget, &result->limit, error))
        return;
    g_autofree char *unknown = NULL;
    g_autoptr(mp_leaks) leaks = mp_leaks_find(scope, error);
    g_autoptr(GArray) totals = mp_budget_lost_totals(scope, leaks, &unknown, error);
    if (!totals)
        return;
    result->actual = mp_totals_sum(totals);
    add_snapshots(scope, leaks->snapshots, result, error);
    if (result->actual > result->limit) {
        const GArray *indirect = leaks->by_callers[MP_LEAK_INDIRECT];
        result->culprits = g_steal_pointer(&totals);
        result->callers =
            g_array_append_vals(g_array_copy(leaks->by_callers[MP_LEAK_LOST]), indirect->data, indirect->len);
        add_detail(result, g_steal_pointer(&unknown));
        add_detail(result, mp_leaks_describe_undecided(scope, leaks, error));
    }
    if (leaks->suppressed.blocks > 0)
        add_detail(result, g_strdup_printf(
                               "%s more suppressed%s", mp_bytes(leaks->suppressed.bytes).text,
                               leaks->built_in_blocks ? ", with the program's built-in suppressions" : ""));
    mp_budget_doubt_figure(budget, scope, result, error);
    mp_budget_add_doubt(result, g_steal_pointer(&unknown));
}

enum named_filter { FILTER_POOL, FILTER_ZONE, FILTER_HOLDER, FILTER_TYPE };

/* The check's scope, with the budget's name as that filter. */
static mp_scope *named_scope(const struct mp_budget *budget, enum named_filter filter, GError **error)
{
    struct mp_criteria criteria = *budget->check->criteria;
    const char *const **fields[] = {&criteria.pools, &criteria.zones, &criteria.holders, &criteria.types};
    const char *const **field = fields[filter];
    if (*field && budget->name) {
        mp_fail(error, "it cannot be combined with --%s", filter == FILTER_ZONE ? "zone" : "pool");
        return NULL;
    }
    *field = budget->name ? MP_ONE_NAME(budget->name) : *field;
    return mp_scope_new(budget->check->scope->capture, &criteria, error);
}

/* Takes `subject`. */
static void judge_held(const struct mp_budget *budget, enum named_filter filter, char *subject,
                       GError **error)
{
    struct mp_budget_result *result = mp_budget_add_result(budget, subject);
    g_autoptr(mp_scope) scope =
        mp_budget_parse_limit(budget, &result->limit, error) ? named_scope(budget, filter, error) : NULL;
    g_autoptr(mp_snapshot_choice) choice = scope ? mp_snapshots_choose(scope, error) : NULL;
    if (!choice)
        return;
    g_autoptr(GArray) now = mp_snapshot_caller_totals(scope, choice, false, error);
    g_autoptr(GArray) earlier = mp_snapshot_caller_totals(scope, choice, true, error);
    result->actual = (int64_t)((uint64_t)mp_totals_sum(now) - (uint64_t)mp_totals_sum(earlier));
    if (result->actual > result->limit) {
        result->culprits = mp_site_gains(now, earlier);
        result->callers = mp_caller_gains(now, earlier);
    }
    add_snapshots(scope, choice, result, error);
    mp_budget_doubt_figure(budget, scope, result, error);
}

static void judge_retained(const struct mp_budget *budget, GError **error)
{
    judge_held(budget, FILTER_HOLDER,
               g_strconcat("retained", budget->name ? " by " : NULL, budget->name, NULL), error);
}

static void judge_type(const struct mp_budget *budget, GError **error)
{
    judge_held(budget, FILTER_TYPE, g_strconcat("blocks of type ", budget->name, NULL), error);
}

static void judge_peak(const struct mp_budget *budget, GError **error)
{
    struct mp_budget_result *result = mp_budget_add_result(
        budget, budget->name ? g_strconcat("peak of pool ", budget->name, NULL) : g_strdup("peak"));
    g_autoptr(mp_scope) scope =
        mp_budget_parse_limit(budget, &result->limit, error) ? named_scope(budget, FILTER_POOL, error) : NULL;
    struct mp_peak peak;
    if (!scope || !mp_peak_find(scope, &peak, error))
        return;
    result->actual = peak.bytes;
    if (result->actual > result->limit) {
        result->detail = g_strdup_printf("at %s", mp_duration(peak.time_ns).text);
        result->culprits = mp_peak_totals(scope, &peak, error);
        result->callers = mp_peak_caller_totals(scope, &peak, error);
    }
    mp_budget_doubt_figure(budget, scope, result, error);
}

static void judge_rss(const struct mp_budget *budget, GError **error)
{
    const mp_scope *scope = budget->check->scope;
    struct mp_budget_result *result = mp_budget_add_result(budget, g_strdup("RSS"));
    if (!mp_budget_parse_limit(budget, &result->limit, error) ||
        !mp_resident_allows(budget->check->criteria, error))
        return;
    g_autoptr(GArray) processes = mp_resident_read(scope, error);
    const struct mp_resident_process *largest = mp_resident_largest(processes);
    if (!largest) {
        mp_budget_add_doubt(result, g_strdup_printf("resident memory was not measured%s",
                                                    mp_scope_has_window(scope) ? " in that window" : ""));
        return;
    }
    result->actual = largest->peak_rss_bytes;
    if (processes->len > 1)
        result->detail = g_strdup_printf("pid %" G_GINT64_FORMAT ": %.60s", largest->pid, largest->command);
    if (result->actual > result->limit)
        result->culprits = g_array_new(FALSE, FALSE, sizeof(struct mp_stack_total));
    mp_budget_add_doubt(result, mp_doubt_claim(scope, MP_CLAIM_PROCESSES, error));
}

static void judge_tracked_unfreed(const struct mp_budget *budget, GError **error)
{
    struct mp_budget_result *result =
        mp_budget_add_result(budget, g_strconcat("tracked and never freed", budget->name ? " in pool " : NULL,
                                                 budget->name, NULL));
    g_autoptr(mp_scope) scope =
        mp_budget_parse_limit(budget, &result->limit, error) ? named_scope(budget, FILTER_POOL, error) : NULL;
    if (!scope)
        return;
    if (budget->check->criteria->untracked)
        mp_fail(error, "it cannot be combined with --untracked");
    g_autoptr(GArray) allocated = mp_site_totals(scope, MP_MEASURE_COUNT, error);
    if (!allocated || mp_totals_tracked(allocated) == 0)
        mp_fail(error, "no block was reported with memprof_track_alloc%s",
                mp_scope_is_everything(scope) ? "" : " there");
    g_autoptr(GArray) totals = mp_site_totals(scope, mp_budget_unfreed_measure(scope), error);
    g_autoptr(GArray) tracked = mp_totals_if_tracked(totals, true);
    result->actual = mp_totals_sum(tracked);
    if (result->actual > result->limit) {
        result->culprits = g_steal_pointer(&tracked);
        g_autoptr(GArray) callers = mp_caller_totals(scope, mp_budget_unfreed_measure(scope), error);
        result->callers = mp_totals_if_tracked(callers, true);
    }
    mp_budget_add_doubt(result, mp_doubt_claim(scope, MP_CLAIM_PROCESSES, error));
    mp_budget_doubt_cut_stacks(budget, scope, result, error);
}

/* Per call of the zone, if the budget names one; otherwise per frame. */
static void judge_busiest(const struct mp_budget *budget, GError **error)
{
    const char *unit = budget->name ? "call" : "frame";
    struct mp_budget_result *result = mp_budget_add_result(
        budget,
        g_strdup_printf("%s per %s%s%s", budget->measure == MP_MEASURE_COUNT ? "allocations" : "bytes", unit,
                        budget->name ? " of zone " : "", budget->name ? budget->name : ""));
    g_autoptr(mp_scope) scope =
        mp_budget_parse_limit(budget, &result->limit, error) ? named_scope(budget, FILTER_ZONE, error) : NULL;
    struct mp_busiest busiest = {.limit = result->limit};
    if (!scope || !(budget->name ? mp_busiest_zone : mp_busiest_frame)(
                      scope, budget->measure, budget->check->warm_up_frames, &busiest, error))
        return;
    result->actual = busiest.value;
    mp_budget_doubt_figure(budget, scope, result, error);
    if (busiest.over == 0) {
        result->detail =
            g_strdup_printf("%s %s%s", mp_count(busiest.count).text, unit, mp_plural(busiest.count));
        return;
    }
    g_autofree char *worst = budget->name ? g_strconcat("at ", mp_duration(busiest.start_ns).text, NULL)
                                          : g_strdup_printf("frame %" G_GINT64_FORMAT, busiest.frame);
    result->detail = g_strdup_printf("%s of %s %s%s over; the worst is %s", mp_count(busiest.over).text,
                                     mp_count(busiest.count).text, unit, mp_plural(busiest.count), worst);
    result->callers = mp_busiest_callers(scope, budget->measure, &busiest, error);
    result->culprits = mp_totals_by_site(result->callers);
}

enum naming { NAME_NONE, NAME_OPTIONAL, NAME_NEEDED };

static const struct {
    void (*judge)(const struct mp_budget *budget, GError **error);
    enum mp_measure measure;
    enum naming naming;
} kinds[] = {
    [MP_BUDGET_LOST] = {judge_lost, MP_MEASURE_LOST, NAME_NONE},
    [MP_BUDGET_PEAK] = {judge_peak, MP_MEASURE_PEAK, NAME_OPTIONAL},
    [MP_BUDGET_RSS] = {judge_rss, MP_MEASURE_PEAK, NAME_NONE},
    [MP_BUDGET_TRACKED_UNFREED] = {judge_tracked_unfreed, MP_MEASURE_UNFREED, NAME_OPTIONAL},
    [MP_BUDGET_FRAME_ALLOCS] = {judge_busiest, MP_MEASURE_COUNT, NAME_NONE},
    [MP_BUDGET_FRAME_BYTES] = {judge_busiest, MP_MEASURE_BYTES, NAME_NONE},
    [MP_BUDGET_ZONE_ALLOCS] = {judge_busiest, MP_MEASURE_COUNT, NAME_NEEDED},
    [MP_BUDGET_ZONE_BYTES] = {judge_busiest, MP_MEASURE_BYTES, NAME_NEEDED},
    [MP_BUDGET_RETAINED] = {judge_retained, MP_MEASURE_UNFREED, NAME_OPTIONAL},
    [MP_BUDGET_TYPE] = {judge_type, MP_MEASURE_UNFREED, NAME_NEEDED},
    [MP_BUDGET_GROWTH] = {mp_budget_judge_growth, MP_MEASURE_PEAK, NAME_OPTIONAL},
};

static void forget_gap(const mp_scope *scope)
{
    if (scope)
        g_free(mp_capture_take_notice(scope->capture));
}

/* Single events that --max-size dropped could have broken a budget that the rest keep. */
static void require_no_gap(const mp_scope *scope, GError **error)
{
    g_autofree char *gap = scope ? mp_capture_take_notice(scope->capture) : NULL;
    if (gap && scope->from_ns < mp_capture_facts_read(scope->db, error).dropped_before_ns)
        mp_fail(error, "%s: %s", mp_capture_path(scope->capture), gap);
}

bool mp_budget_reads_snapshots(enum mp_budget_kind kind)
{
    return kind == MP_BUDGET_LOST || kind == MP_BUDGET_RETAINED || kind == MP_BUDGET_TYPE;
}

/* A snapshot is whole although the run is not. RSS is measured whatever is recorded. */
static bool require_fit(const mp_scope *scope, enum mp_budget_kind kind, GError **error)
{
    if (*error)
        return false;
    bool needs_run = !mp_budget_reads_snapshots(kind);
    if (kind == MP_BUDGET_LOST) {
        g_autoptr(mp_snapshot_choice) choice = mp_snapshots_judging(scope, error);
        needs_run = choice && choice->pairs->len == 0;
    }
    return (!needs_run || mp_require_whole_run(scope, error)) &&
           (kind != MP_BUDGET_PEAK || mp_require_whole_heap(scope, error)) &&
           (kind == MP_BUDGET_RSS || mp_require_every_allocation(scope, error));
}

bool mp_budget_judge(const struct mp_check *check, enum mp_budget_kind kind, const char *text,
                     GArray *results, GError **error)
{
    if (!require_fit(check->scope, kind, error) ||
        (kind == MP_BUDGET_GROWTH && !require_fit(check->baseline, kind, error)))
        return false;
    forget_gap(check->scope);
    forget_gap(check->baseline);
    g_autofree char *copy = g_strdup(text);
    char *equals = kinds[kind].naming == NAME_NONE ? NULL : strrchr(copy, '=');
    if (!equals && kinds[kind].naming == NAME_NEEDED)
        return mp_fail(error, "name the %s=%s",
                       kind == MP_BUDGET_TYPE ? "type, as in Texture" : "zone, as in update", text);
    if (equals)
        *equals = '\0';
    struct mp_budget budget = {.check = check,
                               .name = equals ? g_strstrip(copy) : NULL,
                               .amount = g_strstrip(equals ? equals + 1 : copy),
                               .measure = kinds[kind].measure,
                               .results = results};
    kinds[kind].judge(&budget, error);
    if (*error)
        return false;
    require_no_gap(check->baseline, error);
    if (!g_array_index(results, struct mp_budget_result, results->len - 1).culprits)
        require_no_gap(check->scope, error);
    return !*error;
}
