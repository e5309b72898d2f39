#include "query/analysis/call_tree.h"
#include "query/analysis/cut_stacks.h"
#include "query/analysis/leaks.h"
#include "query/cli/call_tree_rows.h"
#include "query/cli/missing_symbols.h"
#include "query/cli/sections.h"
#include "query/cli/site_list.h"

static struct {
    char *by, *tree;
    gboolean functions;
} typed;

static const GOptionEntry options[] = {
    {"by", 0, 0, G_OPTION_ARG_FILENAME, &typed.by, "Rank by " MP_MEASURE_NAMES "; by default bytes",
     "MEASURE"},
    {"functions", 0, 0, G_OPTION_ARG_NONE, &typed.functions,
     "One row for each function: its own and with callees", NULL},
    {"tree", 0, 0, G_OPTION_ARG_FILENAME, &typed.tree,
     "A tree from allocators to their callers, or the other way", "callers|callees"},
    {0},
};

static void say_sum(const mp_scope *scope, const GArray *totals, enum mp_measure measure)
{
    struct mp_headline sum = mp_totals_headline(scope, measure, totals);
    g_autofree char *tracked = sum.tracked
                                   ? g_strdup_printf(", %s %s tracked in the program's own allocators",
                                                     sum.includes_tracked ? "of it" : "and",
                                                     mp_measure_quantity(measure, sum.tracked).text)
                                   : g_strdup("");
    mp_say(MP_STYLE_HEADING, "%s %s%s", mp_measure_quantity(measure, sum.value).text,
           mp_measure_meaning(measure), tracked);
    if (totals->len > 0)
        putchar('\n');
}

/* The sort is stable, so ties stay in the order of their totals. */
static int largest_self_first(const void *left, const void *right)
{
    const struct mp_function_total *a = left, *b = right;
    return MP_COMPARE(b->self, a->self);
}

static void print_functions(const struct mp_invocation *call, const GArray *totals, enum mp_measure measure,
                            GError **error)
{
    g_autoptr(GArray) functions = mp_function_totals(call->scope->stacks, totals, error);
    if (!functions)
        return;
    g_array_sort(functions, largest_self_first);
    int64_t sum = mp_totals_sum(totals);
    g_autofree char *self = g_strconcat("self_", mp_measure_column(measure), NULL);
    g_autofree char *total = g_strconcat("total_", mp_measure_column(measure), NULL);
    g_autoptr(GString) name = g_string_new(NULL);
    struct mp_rows *rows =
        mp_rows_begin(stdout, call->format, MP_COLUMNS(self, "self_share", total, "total_share", "function"));
    for (guint i = 0; i < MIN(functions->len, call->limit); i++) {
        const struct mp_function_total *function = &g_array_index(functions, struct mp_function_total, i);
        mp_rows_integer(rows, function->self);
        mp_rows_real(rows, mp_share(function->self, sum));
        mp_rows_integer(rows, function->value);
        mp_rows_real(rows, mp_share(function->value, sum));
        mp_append_function(g_string_truncate(name, 0), function->frame->function, call->stack_style);
        mp_rows_text(rows, name->str);
        if (call->format == MP_FORMAT_TABLE)
            mp_missing_symbols_note(call->scope, function->frame, error);
    }
    mp_rows_end(rows);
    mp_say_omitted(call, functions->len, "function");
}

static enum mp_status run_top(const struct mp_invocation *call, GError **error)
{
    enum mp_measure measure = MP_MEASURE_BYTES;
    bool wants_callers = typed.tree && g_ascii_strcasecmp(typed.tree, "callers") == 0;
    if (typed.tree && !wants_callers && g_ascii_strcasecmp(typed.tree, "callees") != 0)
        mp_fail(error, "unknown tree '%s': choose callers or callees", typed.tree);
    if (typed.tree && typed.functions)
        mp_fail(error, "choose either --tree or --functions");
    if (typed.by)
        mp_measure_parse(typed.by, &measure, error);
    bool lists_sites = !typed.tree && !typed.functions && measure != MP_MEASURE_CPU;
    g_autoptr(GArray) totals =
        *error ? NULL : (lists_sites ? mp_site_totals : mp_caller_totals)(call->scope, measure, error);
    if (!totals)
        return MP_STATUS_ERROR;

    if (call->format == MP_FORMAT_TABLE)
        say_sum(call->scope, totals, measure);
    if (measure == MP_MEASURE_LOST)
        mp_notice_unscanned(call->scope, error);
    mp_notice_undecided(call->scope, measure, error);
    g_autofree char *stand_ins = mp_describe_stand_ins(call->scope, measure, error);
    if (stand_ins)
        mp_notice("%s", stand_ins);
    g_autofree char *unsuppressed = mp_describe_unsuppressed(call->scope, measure, error);
    if (unsuppressed)
        mp_notice("%s", unsuppressed);
    if (call->format == MP_FORMAT_TABLE && totals->len == 0)
        return MP_STATUS_OK;
    if (lists_sites) {
        mp_print_totals(call, totals, measure, mp_totals_sum(totals), error);
        return MP_STATUS_OK;
    }
    mp_stacks_limit_depth(call->scope->stacks, call->depth);
    if (typed.tree)
        mp_print_call_tree(call, totals, measure, wants_callers ? MP_TREE_CALLERS : MP_TREE_CALLEES, error);
    else
        print_functions(call, totals, measure, error);
    g_autofree char *cut = mp_describe_cut_totals(call->scope, measure, totals, error);
    if (cut)
        mp_notice("%s", cut);
    return MP_STATUS_OK;
}

const struct mp_command mp_command_top = {
    .name = "top",
    .operands = "FILE",
    .summary = "Rank call stacks or functions, flat or as a tree",
    .description = "Trees and --functions use whole stacks, or with --depth their first N frames.\n"
                   "In a tree, --limit counts the children of each node, and a table folds those below 1%.",
    .example = "memprof top app.db --by count --zone render\nmemprof top app.db --by peak --tree callers",
    .options = options,
    .traits = MP_ANALYSIS | MP_PRINTS_STACKS | MP_WEIGHS_CUT_STACKS,
    .min_operands = 1,
    .max_operands = 1,
    .run = run_top,
};
