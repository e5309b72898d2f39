#include "query/analysis/budgets.h"

#include <string.h>

#include "query/analysis/busiest.h"
#include "query/analysis/capture_facts.h"
#include "query/analysis/cut_stacks.h"
#include "query/analysis/diff.h"
#include "query/analysis/leaks.h"
#include "query/analysis/peak.h"
#include "query/analysis/resident.h"
#include "query/analysis/snapshot_blocks.h"
#include "query/analysis/soundness.h"
#include "query/text/error.h"
#include "query/text/units.h"

struct budget {
    const struct mp_check *check;
    const char *name; /* what stood before the =, or NULL */
    const char *amount;
    enum mp_measure measure;
    GArray *results;
};

static void clear_result(void *data)
{
    struct mp_budget_result *result = data;
    g_free(result->subject);
    g_free(result->detail);
    g_free(result->doubt);
    g_clear_pointer(&result->culprits, g_array_unref);
}

GArray *mp_budget_results_new(void)
{
    GArray *results = g_array_new(FALSE, TRUE, sizeof(struct mp_budget_result));
    g_array_set_clear_func(results, clear_result);
    return results;
}

/* Takes `subject`. The result lasts until the next is added. */
static struct mp_budget_result *add_result(const struct budget *budget, char *subject)
{
    struct mp_budget_result result = {.subject = subject, .is_bytes = mp_measure_is_bytes(budget->measure)};
    g_array_append_val(budget->results, result);
    return &g_array_index(budget->results, struct mp_budget_result, budget->results->len - 1);
}

/* Takes `doubt`, which may be NULL. Only the first is kept. */
static void add_doubt(struct mp_budget_result *result, char *doubt)
{
    if (result->doubt || result->actual > result->limit)
        g_free(doubt);
    else
        result->doubt = doubt;
}

static enum mp_claim claim_of(const struct budget *budget)
{
    if (budget->check->heap_only)
        return MP_CLAIM_SEEN_HEAP;
    enum mp_measure measure = budget->measure;
    bool is_traffic = measure == MP_MEASURE_BYTES || measure == MP_MEASURE_COUNT ||
                      measure == MP_MEASURE_FREED || measure == MP_MEASURE_CPU;
    return is_traffic ? MP_CLAIM_ALLOCATIONS : MP_CLAIM_MEMORY;
}

/* Stacks that were cut short of the function that --function names may belong in the figure. */
static void doubt_cut_stacks(const struct budget *budget, const mp_scope *scope,
                             struct mp_budget_result *result, GError **error)
{
    g_autofree char *missed = mp_describe_undecided(scope, budget->measure, error);
    mp_scope undecided = mp_scope_of_undecided(scope);
    g_autoptr(GArray) totals = missed ? mp_site_totals(&undecided, budget->measure, error) : NULL;
    int64_t most = result->actual;
    mp_add(&most, totals ? mp_totals_sum(totals) : 0);
    if (most > result->limit)
        add_doubt(result, g_steal_pointer(&missed));
}

/* Looks for reasons why the result's figure for `scope` may be too low. */
static void doubt_figure(const struct budget *budget, const mp_scope *scope, struct mp_budget_result *result,
                         GError **error)
{
    if (*error || result->actual > result->limit)
        return;
    add_doubt(result, mp_doubt_claim(scope, claim_of(budget), error));
    doubt_cut_stacks(budget, scope, result, error);
}

static bool parse_limit(const struct budget *budget, int64_t *limit, GError **error)
{
    if (mp_measure_is_bytes(budget->measure))
        return mp_parse_bytes(budget->amount, limit, error);
    return g_ascii_string_to_signed(budget->amount, 10, 0, G_MAXINT64, limit, NULL) ||
           mp_fail(error, "'%s' is not a whole number", budget->amount);
}

/* What was lost and is not suppressed, by site. `*unknown` is set to why there may be more. */
static GArray *lost_totals(const mp_scope *scope, const mp_leaks *leaks, char **unknown, GError **error)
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
        add_doubt(result, g_strdup(choice->notes->pdata[0]));
    g_autofree char *cut_short = mp_scope_names_snapshot(scope) ? NULL : mp_describe_early_end(scope, error);
    if (cut_short)
        add_doubt(result, g_strdup_printf("it is kept in %s, but %s; --snapshot latest judges that moment",
                                          snapshots, cut_short));
}

static void judge_lost(const struct budget *budget, GError **error)
{
    const mp_scope *scope = budget->check->scope;
    struct mp_budget_result *result = add_result(budget, g_strdup("lost"));
    if (!parse_limit(budget, &result->limit, error))
        return;
    g_autofree char *unknown = NULL;
    g_autoptr(mp_leaks) leaks = mp_leaks_find(scope, error);
    g_autoptr(GArray) totals = lost_totals(scope, leaks, &unknown, error);
    if (!totals)
        return;
    result->actual = mp_totals_sum(totals);
    add_snapshots(scope, leaks->snapshots, result, error);
    if (result->actual > result->limit) {
        result->culprits = g_steal_pointer(&totals);
        add_detail(result, g_steal_pointer(&unknown));
        add_detail(result, mp_leaks_describe_undecided(scope, leaks, error));
    }
    if (leaks->suppressed.blocks > 0)
        add_detail(result, g_strdup_printf(
                               "%s more suppressed%s", mp_bytes(leaks->suppressed.bytes).text,
                               leaks->built_in_blocks ? ", with the program's built-in suppressions" : ""));
    doubt_figure(budget, scope, result, error);
    add_doubt(result, g_steal_pointer(&unknown));
}

enum named_filter { FILTER_POOL, FILTER_ZONE, FILTER_HOLDER, FILTER_TYPE };

/* The check's scope, with the budget's name as that filter. */
static mp_scope *named_scope(const struct budget *budget, enum named_filter filter, GError **error)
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
static void judge_held(const struct budget *budget, enum named_filter filter, char *subject, GError **error)
{
    struct mp_budget_result *result = add_result(budget, subject);
    g_autoptr(mp_scope) scope =
        parse_limit(budget, &result->limit, error) ? named_scope(budget, filter, error) : NULL;
    g_autoptr(mp_snapshot_choice) choice = scope ? mp_snapshots_choose(scope, error) : NULL;
    if (!choice)
        return;
    g_autoptr(GArray) now = mp_snapshot_caller_totals(scope, choice, false, error);
    g_autoptr(GArray) earlier = mp_snapshot_caller_totals(scope, choice, true, error);
    result->actual = (int64_t)((uint64_t)mp_totals_sum(now) - (uint64_t)mp_totals_sum(earlier));
    if (result->actual > result->limit)
        result->culprits = mp_site_gains(now, earlier);
    add_snapshots(scope, choice, result, error);
    doubt_figure(budget, scope, result, error);
}

static void judge_retained(const struct budget *budget, GError **error)
{
    judge_held(budget, FILTER_HOLDER,
               g_strconcat("retained", budget->name ? " by " : NULL, budget->name, NULL), error);
}

static void judge_type(const struct budget *budget, GError **error)
{
    judge_held(budget, FILTER_TYPE, g_strconcat("blocks of type ", budget->name, NULL), error);
}

/* A window can leave a pause out, but not the blocks from it that are still held. */
static bool require_whole_heap(const mp_scope *scope, GError **error)
{
    if (mp_capture_facts_read(scope->db, error).paused_ns > 0)
        mp_fail(error, "the peak of %s lacks what was allocated while recording was paused",
                mp_capture_path(scope->capture));
    return !*error;
}

static void judge_peak(const struct budget *budget, GError **error)
{
    struct mp_budget_result *result = add_result(
        budget, budget->name ? g_strconcat("peak of pool ", budget->name, NULL) : g_strdup("peak"));
    g_autoptr(mp_scope) scope =
        parse_limit(budget, &result->limit, error) ? named_scope(budget, FILTER_POOL, error) : NULL;
    struct mp_peak peak;
    if (!scope || !require_whole_heap(scope, error) || !mp_peak_find(scope, &peak, error))
        return;
    result->actual = peak.bytes;
    if (result->actual > result->limit) {
        result->detail = g_strdup_printf("at %s", mp_duration(peak.time_ns).text);
        result->culprits = mp_peak_totals(scope, &peak, error);
    }
    doubt_figure(budget, scope, result, error);
}

static void judge_rss(const struct budget *budget, GError **error)
{
    const mp_scope *scope = budget->check->scope;
    struct mp_budget_result *result = add_result(budget, g_strdup("RSS"));
    if (!parse_limit(budget, &result->limit, error) || !mp_resident_allows(budget->check->criteria, error))
        return;
    g_autoptr(GArray) processes = mp_resident_read(scope, error);
    const struct mp_resident_process *largest = mp_resident_largest(processes);
    if (!largest) {
        add_doubt(result, g_strdup_printf("resident memory was not measured%s",
                                          mp_scope_has_window(scope) ? " in that window" : ""));
        return;
    }
    result->actual = largest->peak_rss_bytes;
    if (processes->len > 1)
        result->detail = g_strdup_printf("pid %" G_GINT64_FORMAT ": %.60s", largest->pid, largest->command);
    if (result->actual > result->limit)
        result->culprits = g_array_new(FALSE, FALSE, sizeof(struct mp_stack_total));
    add_doubt(result, mp_doubt_claim(scope, MP_CLAIM_PROCESSES, error));
}

/* As in `leaks`, a window asks for what it left behind at its end. */
static enum mp_measure unfreed_measure(const mp_scope *scope)
{
    return mp_scope_has_window(scope) ? MP_MEASURE_RETAINED : MP_MEASURE_UNFREED;
}

/* Those of `totals`, which may be NULL, that are of tracked blocks, or else the others. */
static GArray *totals_if_tracked(const GArray *totals, bool tracked)
{
    GArray *chosen = g_array_new(FALSE, FALSE, sizeof(struct mp_stack_total));
    for (guint i = 0; totals && i < totals->len; i++) {
        const struct mp_stack_total *total = &g_array_index(totals, struct mp_stack_total, i);
        g_array_append_vals(chosen, total, total->tracked == tracked);
    }
    return chosen;
}

static void judge_tracked_unfreed(const struct budget *budget, GError **error)
{
    struct mp_budget_result *result =
        add_result(budget, g_strconcat("tracked and never freed", budget->name ? " in pool " : NULL,
                                       budget->name, NULL));
    g_autoptr(mp_scope) scope =
        parse_limit(budget, &result->limit, error) ? named_scope(budget, FILTER_POOL, error) : NULL;
    if (!scope)
        return;
    if (budget->check->criteria->untracked)
        mp_fail(error, "it cannot be combined with --untracked");
    g_autoptr(GArray) allocated = mp_site_totals(scope, MP_MEASURE_COUNT, error);
    if (!allocated || mp_totals_tracked(allocated) == 0)
        mp_fail(error, "no block was reported with memprof_track_alloc%s",
                mp_scope_is_everything(scope) ? "" : " there");
    g_autoptr(GArray) totals = mp_site_totals(scope, unfreed_measure(scope), error);
    g_autoptr(GArray) tracked = totals_if_tracked(totals, true);
    result->actual = mp_totals_sum(tracked);
    if (result->actual > result->limit)
        result->culprits = g_steal_pointer(&tracked);
    add_doubt(result, mp_doubt_claim(scope, MP_CLAIM_PROCESSES, error));
    doubt_cut_stacks(budget, scope, result, error);
}

/* Per call of the zone, if the budget names one; otherwise per frame. */
static void judge_busiest(const struct budget *budget, GError **error)
{
    const char *unit = budget->name ? "call" : "frame";
    struct mp_budget_result *result = add_result(
        budget,
        g_strdup_printf("%s per %s%s%s", budget->measure == MP_MEASURE_COUNT ? "allocations" : "bytes", unit,
                        budget->name ? " of zone " : "", budget->name ? budget->name : ""));
    g_autoptr(mp_scope) scope =
        parse_limit(budget, &result->limit, error) ? named_scope(budget, FILTER_ZONE, error) : NULL;
    struct mp_busiest busiest = {.limit = result->limit};
    if (!scope || !(budget->name ? mp_busiest_zone : mp_busiest_frame)(
                      scope, budget->measure, budget->check->warm_up_frames, &busiest, error))
        return;
    result->actual = busiest.value;
    doubt_figure(budget, scope, result, error);
    if (busiest.over == 0) {
        result->detail =
            g_strdup_printf("%s %s%s", mp_count(busiest.count).text, unit, mp_plural(busiest.count));
        return;
    }
    g_autofree char *worst = budget->name ? g_strconcat("at ", mp_duration(busiest.start_ns).text, NULL)
                                          : g_strdup_printf("frame %" G_GINT64_FORMAT, busiest.frame);
    result->detail = g_strdup_printf("%s of %s %s%s over; the worst is %s", mp_count(busiest.over).text,
                                     mp_count(busiest.count).text, unit, mp_plural(busiest.count), worst);
    result->culprits = mp_busiest_totals(scope, budget->measure, &busiest, error);
}

static bool parse_growth_limit(const struct budget *budget, int64_t baseline, int64_t *limit, GError **error)
{
    if (!g_str_has_suffix(budget->amount, "%"))
        return parse_limit(budget, limit, error);
    char *end;
    long double percent = strtold(budget->amount, &end);
    if (strspn(budget->amount, "0123456789.") != (size_t)(end - budget->amount) || end == budget->amount ||
        !g_str_equal(end + strspn(end, " "), "%"))
        return mp_fail(error, "'%s' is not a percentage: write it like 5%% or 0.5%%", budget->amount);
    *limit = (int64_t)MIN((long double)MAX(baseline, 0) * percent / 100, 0x1p62L);
    return true;
}

/* One capture's totals. `*unknown` is as for lost_totals. */
static GArray *measure_side(const struct budget *budget, const mp_scope *scope, char **unknown,
                            GError **error)
{
    if (budget->measure == MP_MEASURE_PEAK)
        require_whole_heap(scope, error);
    if (budget->measure != MP_MEASURE_LOST)
        return mp_site_totals(scope, budget->measure, error);
    g_autoptr(mp_leaks) leaks = mp_leaks_find(scope, error);
    return lost_totals(scope, leaks, unknown, error);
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

static struct mp_budget_result *compare_totals(const struct budget *budget, const GArray *old_totals,
                                               const GArray *new_totals, const char *label, GError **error)
{
    const struct mp_check *check = budget->check;
    struct mp_budget_result *result =
        add_result(budget, g_strconcat("growth of ", mp_measure_name(budget->measure), label, NULL));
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
    doubt_figure(budget, check->scope, result, error);
    add_doubt(result, mp_doubt_claim(check->baseline, claim_of(budget), error));
    return result;
}

/* Where the figure for the heap leaves tracked blocks out, any growth of theirs gets a result of its own. */
static void judge_growth_of_measure(const struct budget *budget, GError **error)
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
        add_doubt(compare_totals(budget, old_totals, new_totals, "", error), g_steal_pointer(&new_unknown));
        return;
    }
    for (int tracked = false; tracked <= true; tracked++) {
        g_autoptr(GArray) old_part = totals_if_tracked(old_totals, tracked);
        g_autoptr(GArray) new_part = totals_if_tracked(new_totals, tracked);
        if (!tracked || mp_totals_sum(new_part) > mp_totals_sum(old_part))
            compare_totals(budget, old_part, new_part, tracked ? " (tracked)" : "", error);
    }
}

static void judge_growth(const struct budget *budget, GError **error)
{
    struct budget one = *budget;
    if (budget->name && !mp_measure_parse(budget->name, &one.measure, error))
        return;
    /* A gate counts what every process left, also where it says "live". */
    if (one.measure == MP_MEASURE_LIVE || one.measure == MP_MEASURE_UNFREED)
        one.measure = unfreed_measure(budget->check->scope);
    judge_growth_of_measure(&one, error);
    one.measure = unfreed_measure(budget->check->scope);
    if (!budget->name && !*error)
        judge_growth_of_measure(&one, error);
}

enum naming { NAME_NONE, NAME_OPTIONAL, NAME_NEEDED };

static const struct {
    void (*judge)(const struct budget *budget, GError **error);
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
    [MP_BUDGET_GROWTH] = {judge_growth, MP_MEASURE_PEAK, NAME_OPTIONAL},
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
    struct budget budget = {.check = check,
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
