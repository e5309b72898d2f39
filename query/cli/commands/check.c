#include "query/analysis/budgets.h"
#include "query/cli/site_list.h"

static struct {
    char **budgets[MP_BUDGET_KINDS];
    char *baseline;
    int warm_up;
    gboolean heap_only;
} typed;

#define TEXTS G_OPTION_ARG_FILENAME_ARRAY
static const GOptionEntry options[] = {
    [MP_BUDGET_LOST] = {"max-lost", 0, 0, TEXTS, &typed.budgets[MP_BUDGET_LOST],
                        "Most bytes lost, directly or indirectly", "SIZE"},
    [MP_BUDGET_PEAK] = {"max-peak", 0, 0, TEXTS, &typed.budgets[MP_BUDGET_PEAK],
                        "Highest peak of the heap or of a pool", "[POOL=]SIZE"},
    [MP_BUDGET_RSS] = {"max-rss", 0, 0, TEXTS, &typed.budgets[MP_BUDGET_RSS],
                       "Highest resident memory of any one process", "SIZE"},
    [MP_BUDGET_TRACKED_UNFREED] = {"max-tracked-unfreed", 0, 0, TEXTS,
                                   &typed.budgets[MP_BUDGET_TRACKED_UNFREED],
                                   "Most bytes never freed in the program's own allocators", "[POOL=]SIZE"},
    [MP_BUDGET_FRAME_ALLOCS] = {"max-frame-allocs", 0, 0, TEXTS, &typed.budgets[MP_BUDGET_FRAME_ALLOCS],
                                "Most allocations in any one frame", "N"},
    [MP_BUDGET_FRAME_BYTES] = {"max-frame-bytes", 0, 0, TEXTS, &typed.budgets[MP_BUDGET_FRAME_BYTES],
                               "Most bytes allocated in any one frame", "SIZE"},
    [MP_BUDGET_ZONE_ALLOCS] = {"max-zone-allocs", 0, 0, TEXTS, &typed.budgets[MP_BUDGET_ZONE_ALLOCS],
                               "Most allocations in one call of a zone, inner zones included", "ZONE=N"},
    [MP_BUDGET_ZONE_BYTES] = {"max-zone-bytes", 0, 0, TEXTS, &typed.budgets[MP_BUDGET_ZONE_BYTES],
                              "Most bytes allocated in one call of a zone", "ZONE=SIZE"},
    [MP_BUDGET_RETAINED] = {"max-retained", 0, 0, TEXTS, &typed.budgets[MP_BUDGET_RETAINED],
                            "Most bytes in a snapshot, or that a holder retains there", "[HOLDER=]SIZE"},
    [MP_BUDGET_TYPE] = {"max-type", 0, 0, TEXTS, &typed.budgets[MP_BUDGET_TYPE],
                        "Most bytes in a snapshot's blocks of a type", "TYPE=SIZE"},
    [MP_BUDGET_GROWTH] =
        {"max-growth", 0, 0, TEXTS, &typed.budgets[MP_BUDGET_GROWTH],
         "Most growth over the baseline, such as 1M or 5%; by default of peak and unfreed bytes",
         "[MEASURE=]AMOUNT"},
    {"baseline", 0, 0, G_OPTION_ARG_FILENAME, &typed.baseline, "The capture that --max-growth compares with",
     "FILE"},
    {"heap-only", 0, 0, G_OPTION_ARG_NONE, &typed.heap_only,
     "Judge the heap that was seen, although memory lies elsewhere", NULL},
    {"warmup", 0, 0, G_OPTION_ARG_INT, &typed.warm_up, "Frame and zone budgets skip the first N frames", "N"},
    {0},
};

static bool check_options(const mp_scope *scope, GError **error)
{
    bool has_budget = false;
    for (int kind = 0; kind < MP_BUDGET_KINDS; kind++) {
        has_budget |= typed.budgets[kind] != NULL;
        if (typed.budgets[kind] && mp_scope_names_snapshot(scope) && !mp_budget_reads_snapshots(kind))
            return mp_fail(
                error,
                "--%s is of the whole run: only --max-lost, --max-retained and --max-type go with --%s",
                options[kind].long_name, scope->since ? "since" : "snapshot");
    }
    if (!typed.baseline != !typed.budgets[MP_BUDGET_GROWTH])
        return mp_fail(error,
                       "--baseline and --max-growth go together, as in --baseline old.db --max-growth 5%%");
    if (!has_budget)
        return mp_fail(error, "give at least one budget, such as --max-lost 0 (see memprof check --help)");
    return typed.warm_up >= 0 || mp_fail(error, "--warmup cannot be negative");
}

/* A budget that is exceeded settles the matter. Otherwise a doubt is an error. */
static enum mp_status judge_all(const struct mp_check *check, GArray *results, GError **error)
{
    g_autofree char *doubt = NULL;
    bool is_over = false;
    for (int kind = 0; kind < MP_BUDGET_KINDS; kind++) {
        for (char **text = typed.budgets[kind]; text && *text && !*error; text++) {
            guint next = results->len;
            if (!mp_budget_judge(check, kind, *text, results, error))
                g_prefix_error(error, "--%s %s: ", options[kind].long_name, *text);
            for (; next < results->len; next++) {
                const struct mp_budget_result *result =
                    &g_array_index(results, struct mp_budget_result, next);
                is_over |= result->actual > result->limit;
                if (result->doubt && !doubt)
                    doubt = g_strdup_printf("--%s %s: %s", options[kind].long_name, *text, result->doubt);
            }
        }
    }
    if (doubt && !is_over)
        mp_fail(error, "%s", doubt);
    return is_over ? MP_STATUS_OVER_BUDGET : MP_STATUS_OK;
}

static enum mp_status judge(const struct mp_invocation *call, GArray *results, GError **error)
{
    /* What is new since the baseline has grown from nothing. */
    struct mp_criteria of_baseline = call->criteria;
    of_baseline.allows_missing = true;
    struct mp_capture *baseline = typed.baseline ? mp_command_open_consistent(typed.baseline, error) : NULL;
    mp_scope *baseline_scope = baseline ? mp_scope_new(baseline, &of_baseline, error) : NULL;
    g_prefix_error(error, "the baseline: ");
    struct mp_check check = {.scope = call->scope,
                             .criteria = &call->criteria,
                             .baseline = baseline_scope,
                             .warm_up_frames = typed.warm_up,
                             .heap_only = typed.heap_only};
    enum mp_status status = judge_all(&check, results, error);
    mp_scope_free(baseline_scope);
    mp_capture_close(baseline);
    return status;
}

static const char *detail_of(const struct mp_budget_result *result)
{
    return result->doubt ? result->doubt : result->detail;
}

static void say_result(const struct mp_budget_result *result)
{
    struct mp_quantity (*show)(int64_t) = result->is_bytes ? mp_bytes : mp_count;
    const char *unit = "";
    if (result->culprits && g_str_equal(show(result->actual).text, show(result->limit).text)) {
        show = mp_count;
        unit = " B";
    }
    g_autofree char *detail = detail_of(result) ? g_strdup_printf(" (%s)", detail_of(result)) : NULL;
    mp_say(result->culprits || result->doubt ? MP_STYLE_BAD : MP_STYLE_GOOD, "%-5s %s: %s%s, budget %s%s%s",
           result->culprits ? "OVER"
           : result->doubt  ? "?"
                            : "ok",
           result->subject, show(result->actual).text, unit, show(result->limit).text, unit,
           detail ? detail : "");
}

static void print_table(const struct mp_invocation *call, const struct mp_budget_result *result,
                        GError **error)
{
    say_result(result);
    if (!result->culprits || result->culprits->len == 0)
        return;
    putchar('\n');
    g_autoptr(mp_site_callers) callers = result->callers ? mp_site_callers_new(result->callers) : NULL;
    mp_site_list *list = mp_site_list_begin(call, MP_COLUMNS(result->is_bytes ? "bytes" : "count"), error);
    for (guint i = 0; i < MIN(result->culprits->len, call->limit); i++) {
        const struct mp_stack_total *culprit = &g_array_index(result->culprits, struct mp_stack_total, i);
        mp_rows_integer(list->rows, culprit->value);
        mp_site_list_add_via(list, culprit->pool_id, culprit->stack_id, callers);
    }
    mp_site_list_end(list);
    mp_say_omitted(call, result->culprits->len, "stack");
    putchar('\n');
}

/* One row for each responsible stack, or one without a stack. */
static void write_rows(mp_site_list *list, const struct mp_budget_result *result, int64_t limit)
{
    guint count = result->culprits ? MIN(result->culprits->len, limit) : 0;
    for (guint i = 0; i < MAX(count, 1); i++) {
        mp_rows_text(list->rows, result->subject);
        mp_rows_text(list->rows, result->culprits ? "over" : result->doubt ? "unknown" : "ok");
        mp_rows_integer(list->rows, result->limit);
        mp_rows_integer(list->rows, result->actual);
        mp_rows_text(list->rows, detail_of(result));
        if (count == 0) {
            mp_rows_skip_rest(list->rows);
            continue;
        }
        const struct mp_stack_total *culprit = &g_array_index(result->culprits, struct mp_stack_total, i);
        mp_rows_integer(list->rows, culprit->value);
        mp_site_list_add(list, culprit->pool_id, culprit->stack_id);
    }
}

static enum mp_status run_check(const struct mp_invocation *call, GError **error)
{
    g_autoptr(GArray) results = mp_budget_results_new();
    enum mp_status status = check_options(call->scope, error) ? judge(call, results, error) : MP_STATUS_ERROR;
    if (*error)
        return MP_STATUS_ERROR;
    const char *const *columns = MP_COLUMNS("budget", "status", "limit", "actual", "detail", "amount");
    g_autoptr(mp_site_list) list =
        call->format == MP_FORMAT_TABLE ? NULL : mp_site_list_begin(call, columns, error);
    for (guint i = 0; i < results->len; i++) {
        const struct mp_budget_result *result = &g_array_index(results, struct mp_budget_result, i);
        if (list)
            write_rows(list, result, call->limit);
        else
            print_table(call, result, error);
    }
    return status;
}

const struct mp_command mp_command_check = {
    .name = "check",
    .operands = "FILE",
    .summary = "Hold a capture to budgets, for CI",
    .description =
        "Any budget may be repeated. The status is 0 if all are kept, 1 if one is exceeded, and 2 if\n"
        "the capture cannot tell: it is damaged, unfinished, sampled or paused, the program crashed\n"
        "or could not be seen, more memory lies outside the heap than in it, or a pool or zone is unknown.",
    .example = "memprof check app.db --max-lost 0 --max-peak 512M --max-peak image=64M\n"
               "memprof check game.db --warmup 60 --max-frame-allocs 0\n"
               "memprof check game.db --snapshot unloaded --max-lost 0 --max-type Texture=0\n"
               "memprof check new.db --baseline old.db --max-growth 5%",
    .options = options,
    .traits = MP_ANALYSIS | MP_TAKES_SNAPSHOT | MP_TAKES_SINCE | MP_TAKES_SUPPRESSIONS | MP_PRINTS_STACKS |
              MP_WEIGHS_CUT_STACKS,
    .min_operands = 1,
    .max_operands = 1,
    .run = run_check,
};
