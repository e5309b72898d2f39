#include "query/analysis/diff.h"
#include "query/analysis/cut_stacks.h"
#include "query/analysis/leaks.h"
#include "query/analysis/peak.h"
#include "query/cli/site_list.h"

static struct {
    char *by;
} typed;

static const GOptionEntry options[] = {
    {"by", 0, 0, G_OPTION_ARG_FILENAME, &typed.by, "Compare only " MP_MEASURE_NAMES, "MEASURE"},
    {0},
};

static const struct {
    const char *column, *caption;
} labels[] = {
    [MP_MEASURE_BYTES] = {"total_bytes", "Allocated"},
    [MP_MEASURE_COUNT] = {"total_count", "Allocations"},
    [MP_MEASURE_LIVE] = {"live_bytes", "Live"},
    [MP_MEASURE_UNFREED] = {"unfreed_bytes", "Never freed"},
    [MP_MEASURE_LOST] = {"lost_bytes", "Lost"},
    [MP_MEASURE_LEAKED] = {"leaked_bytes", "Leaked"},
    [MP_MEASURE_PEAK] = {"peak_bytes", "Peak"},
    [MP_MEASURE_FREED] = {"freed_bytes", "Freed"},
    [MP_MEASURE_RETAINED] = {"retained_bytes", "Retained"},
    [MP_MEASURE_CPU] = {"cpu_samples", "CPU samples"},
};

static const char *const side_names[] = {"old", "new"};

struct comparison {
    const struct mp_invocation *call;
    struct mp_capture *captures[MP_SIDES];
    mp_scope *scopes[MP_SIDES];
    mp_site_table *tables[MP_SIDES];
    enum mp_measure measures[MP_SITE_SLOTS];
    unsigned measure_count;
    struct mp_headline sums[MP_SITE_SLOTS][MP_SIDES];
    bool by_callers;
};

/* A pool, zone or function that only one capture has is a difference, and no mistake. */
static void choose_scopes(struct comparison *comparison, GError **error)
{
    struct mp_criteria criteria = comparison->call->criteria;
    criteria.allows_missing = true;
    for (int side = 0; side < MP_SIDES && !*error; side++) {
        comparison->scopes[side] = mp_scope_new(comparison->captures[side], &criteria, error);
        g_prefix_error(error, "%s: ", mp_capture_path(comparison->captures[side]));
    }
    for (int side = MP_NEW; side >= MP_OLD && !*error; side--) {
        const char *path = mp_capture_path(comparison->captures[side]);
        GHashTableIter each;
        g_hash_table_iter_init(&each, comparison->scopes[side]->missing);
        for (void *name, *message; g_hash_table_iter_next(&each, &name, &message);) {
            if (g_hash_table_contains(comparison->scopes[!side]->missing, name))
                mp_fail(error, "%s: %s", path, (const char *)message);
            else
                mp_notice("%s: %s", path, (const char *)message);
        }
    }
}

/* Why lost bytes cannot be compared, or NULL. */
static char *why_unscanned(const struct comparison *comparison, GError **error)
{
    for (int side = 0; side < MP_SIDES; side++) {
        const mp_scope *scope = comparison->scopes[side];
        g_autofree char *reason = mp_leaks_unknown_reason(scope, error);
        if (reason)
            return g_strdup_printf("what %s lost is not known: %s", mp_capture_path(scope->capture), reason);
    }
    return NULL;
}

/*
 * Shares of the peak are left out unless asked for: when its moment moves, those of unchanged sites do too.
 */
static void choose_measures(struct comparison *comparison, GError **error)
{
    g_autofree char *unscanned = why_unscanned(comparison, error);
    enum mp_measure *next = comparison->measures;
    if (!typed.by) {
        *next++ = MP_MEASURE_LIVE;
        if (!unscanned)
            *next++ = MP_MEASURE_LOST;
        *next++ = MP_MEASURE_BYTES;
        *next++ = MP_MEASURE_COUNT;
    } else if (mp_measure_parse(typed.by, next, error) && *next++ == MP_MEASURE_LOST && unscanned) {
        mp_fail(error, "%s", unscanned);
    }
    comparison->measure_count = next - comparison->measures;
}

static void measure(struct comparison *comparison, enum mp_side side, GError **error)
{
    const mp_scope *scope = comparison->scopes[side];
    comparison->tables[side] = mp_site_table_new();
    g_autoptr(GArray) totals = NULL;
    for (unsigned slot = 0; slot < comparison->measure_count && !*error; slot++) {
        enum mp_measure measure = comparison->measures[slot];
        if (slot > 0 && measure == MP_MEASURE_COUNT && comparison->measures[slot - 1] == MP_MEASURE_BYTES) {
            for (guint i = 0; i < totals->len; i++) {
                struct mp_stack_total *total = &g_array_index(totals, struct mp_stack_total, i);
                total->value = total->count;
            }
        } else {
            g_clear_pointer(&totals, g_array_unref);
            totals = (comparison->by_callers ? mp_caller_totals : mp_site_totals)(scope, measure, error);
        }
        mp_site_table_add(comparison->tables[side], totals);
        if (totals)
            comparison->sums[slot][side] = mp_totals_headline(scope, measure, totals);
    }
}

static void say_change(const char *caption, enum mp_measure measure, int64_t old, int64_t new,
                       const char *remark)
{
    int64_t delta = (int64_t)((uint64_t) new - (uint64_t)old);
    g_autofree char *change =
        delta == 0
            ? g_strdup("the same")
            : g_strconcat(delta > 0 ? "+" : "", mp_measure_quantity(measure, delta).text, remark, NULL);
    enum mp_style style = delta > 0 ? MP_STYLE_BAD : MP_STYLE_GOOD;
    mp_say(delta == 0 ? MP_STYLE_PLAIN : style, "%-15s %10s -> %-10s %s", caption,
           mp_measure_quantity(measure, old).text, mp_measure_quantity(measure, new).text, change);
}

static void say_summary(const struct comparison *comparison, GError **error)
{
    struct mp_peak peaks[MP_SIDES];
    if (!typed.by && mp_peak_find(comparison->scopes[MP_OLD], &peaks[MP_OLD], error) &&
        mp_peak_find(comparison->scopes[MP_NEW], &peaks[MP_NEW], error))
        say_change(labels[MP_MEASURE_PEAK].caption, MP_MEASURE_PEAK, peaks[MP_OLD].bytes, peaks[MP_NEW].bytes,
                   " (--by peak shows where)");
    for (unsigned slot = 0; slot < comparison->measure_count; slot++) {
        enum mp_measure measure = comparison->measures[slot];
        const struct mp_headline *old = &comparison->sums[slot][MP_OLD],
                                 *new = &comparison->sums[slot][MP_NEW];
        say_change(labels[measure].caption, measure, old->value, new->value, "");
        if (old->tracked || new->tracked)
            say_change(new->includes_tracked ? "  of it tracked" : "  + tracked", measure, old->tracked,
                       new->tracked, "");
    }
    putchar('\n');
}

static char **name_columns(const struct comparison *comparison, bool both_values)
{
    g_autoptr(GPtrArray) columns = g_ptr_array_new();
    for (unsigned slot = 0; slot < comparison->measure_count; slot++) {
        const char *column = labels[comparison->measures[slot]].column;
        for (int side = 0; side < MP_SIDES && both_values; side++)
            g_ptr_array_add(columns, g_strconcat(side_names[side], "_", column, NULL));
        g_ptr_array_add(columns, g_strconcat("delta_", column, NULL));
    }
    if (comparison->call->format != MP_FORMAT_TABLE)
        g_ptr_array_add(columns, g_strdup("stack_from"));
    g_ptr_array_add(columns, NULL);
    return (char **)g_ptr_array_steal(columns, NULL);
}

static void print_changes(const struct comparison *comparison, const GArray *changes, GError **error)
{
    struct mp_invocation call = *comparison->call;
    call.scope = comparison->scopes[MP_NEW];
    bool both_values = call.format != MP_FORMAT_TABLE || comparison->measure_count == 1;
    g_auto(GStrv) columns = name_columns(comparison, both_values);
    struct mp_site_source old = mp_site_source_open(comparison->scopes[MP_OLD], error);
    mp_site_list *list = (comparison->by_callers ? mp_site_list_begin_with_callers : mp_site_list_begin)(
        &call, (const char *const *)columns, error);
    for (guint i = 0; i < MIN(changes->len, call.limit) && !*error; i++) {
        const struct mp_change *change = &g_array_index(changes, struct mp_change, i);
        for (unsigned slot = 0; slot < comparison->measure_count; slot++) {
            for (int side = 0; side < MP_SIDES && both_values; side++)
                mp_rows_integer(list->rows, change->values[side][slot]);
            mp_rows_integer(list->rows, mp_change_delta(change, slot));
        }
        if (call.format != MP_FORMAT_TABLE)
            mp_rows_text(list->rows, side_names[change->side]);
        g_autoptr(mp_site_callers) callers = mp_site_callers_new(change->callers);
        mp_site_list_add_from(list, change->side == MP_OLD ? &old : &list->source, change->pool_id,
                              change->stack_id, comparison->by_callers ? callers : NULL);
    }
    mp_site_list_end(list);
    mp_site_source_close(&old);
    mp_say_omitted(&call, changes->len, "change");
}

static void choose_grouping(struct comparison *comparison, GError **error)
{
    comparison->by_callers = comparison->call->depth == 0;
    for (int side = 0; side < MP_SIDES && comparison->by_callers; side++) {
        comparison->by_callers = mp_capture_has_callers(comparison->scopes[side]->db, error);
        if (!comparison->by_callers)
            mp_notice("%s has no whole stacks, so only sites are compared, and not their callers",
                      mp_capture_path(comparison->captures[side]));
    }
}

static void notice_reservations(const struct comparison *comparison, GError **error)
{
    for (int side = 0; side < MP_SIDES; side++) {
        const mp_scope *scope = comparison->scopes[side];
        enum mp_measure of_leaks = typed.by ? comparison->measures[0] : MP_MEASURE_LOST;
        char *reservations[] = {
            mp_describe_undecided(scope, typed.by ? comparison->measures[0] : MP_MEASURE_BYTES, error),
            mp_describe_stand_ins(scope, of_leaks, error), mp_describe_unsuppressed(scope, of_leaks, error)};
        for (size_t i = 0; i < G_N_ELEMENTS(reservations); i++) {
            if (reservations[i])
                mp_notice("%s: %s", mp_capture_path(comparison->captures[side]), reservations[i]);
            g_free(reservations[i]);
        }
    }
}

static void compare(struct comparison *comparison, GError **error)
{
    choose_scopes(comparison, error);
    if (*error)
        return;
    choose_measures(comparison, error);
    choose_grouping(comparison, error);
    struct mp_diff_request request = {.measures = comparison->measures, .depth = comparison->call->depth};
    for (int side = 0; side < MP_SIDES; side++) {
        measure(comparison, side, error);
        request.dbs[side] = mp_capture_db(comparison->captures[side]);
        request.tables[side] = comparison->tables[side];
    }
    g_autoptr(GArray) changes = *error ? NULL : mp_diff(&request, error);
    if (!changes)
        return;
    if (comparison->call->format == MP_FORMAT_TABLE)
        say_summary(comparison, error);
    if (comparison->call->format == MP_FORMAT_TABLE && changes->len == 0)
        mp_say(MP_STYLE_PLAIN, "No call stack differs.");
    else
        print_changes(comparison, changes, error);
    notice_reservations(comparison, error);
}

static enum mp_status run_diff(const struct mp_invocation *call, GError **error)
{
    struct comparison comparison = {.call = call};
    for (int side = 0; side < MP_SIDES && !*error; side++)
        comparison.captures[side] = mp_command_open_consistent(call->operands[side], error);
    if (!*error)
        compare(&comparison, error);
    for (int side = 0; side < MP_SIDES; side++) {
        if (!*error)
            mp_command_print_notices(comparison.captures[side], call->operands[side]);
        g_clear_pointer(&comparison.tables[side], mp_site_table_free);
        mp_scope_free(comparison.scopes[side]);
        mp_capture_close(comparison.captures[side]);
    }
    return MP_STATUS_OK;
}

const struct mp_command mp_command_diff = {
    .name = "diff",
    .operands = "OLD NEW",
    .summary = "Show what changed between two captures",
    .description = "Whole stacks are matched by pool and function names, so moved lines, load addresses,\n"
                   "inlining and a rebuild make no difference. A site has one row for the callers that\n"
                   "grew, and one for those that shrank. With --depth, only that many functions count.",
    .example = "memprof diff before.db after.db\nmemprof diff before.db after.db --by peak --pool image",
    .options = options,
    .traits = MP_TAKES_FORMAT | MP_TAKES_FILTERS | MP_TAKES_LIMIT | MP_PRINTS_STACKS,
    .min_operands = 2,
    .max_operands = 2,
    .run = run_diff,
};
