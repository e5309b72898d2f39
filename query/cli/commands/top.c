#include "query/analysis/call_tree.h"
#include "query/cli/sections.h"
#include "query/cli/site_list.h"

static const double smallest_shown_share = 0.01;

static struct {
    char *by, *tree;
    gboolean functions;
} typed;

static const GOptionEntry options[] = {
    {"by", 0, 0, G_OPTION_ARG_FILENAME, &typed.by,
     "Rank by bytes (the default), count, peak, live, lost, leaked, freed, retained or cpu", "MEASURE"},
    {"functions", 0, 0, G_OPTION_ARG_NONE, &typed.functions,
     "One row for each function: its own and with callees", NULL},
    {"tree", 0, 0, G_OPTION_ARG_FILENAME, &typed.tree,
     "A tree from allocators to their callers, or the other way", "callers|callees"},
    {0},
};

static void say_sum(const mp_scope *scope, const GArray *totals, enum mp_measure measure, GError **error)
{
    int64_t sum = mp_totals_sum(totals);
    bool exceeds_heap =
        !scope->pool_ids && measure <= MP_MEASURE_COUNT &&
        mp_sql_integer(
            scope->db, error,
            "SELECT (SELECT sum(total_count) FROM pool_totals) > (SELECT sum(total_count) FROM processes)");
    mp_say(MP_STYLE_HEADING, "%s %s%s", (mp_measure_is_bytes(measure) ? mp_bytes(sum) : mp_count(sum)).text,
           mp_measure_meaning(measure), exceeds_heap ? ", counting the program's own allocators too" : "");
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
    g_autoptr(mp_stacks) stacks = mp_stacks_open(call->db, error);
    g_autoptr(GArray) functions = mp_function_totals(stacks, totals, error);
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
    }
    mp_rows_end(rows);
    mp_say_omitted(call, functions->len, "function");
}

struct tree_printer {
    const struct mp_invocation *call;
    struct mp_rows *rows;
    int64_t sum;
    double smallest_share;
    GString *branches; /* what a table draws before the names of the current node's children */
};

static void write_node(struct tree_printer *printer, int64_t value, int depth, const char *fork,
                       const char *function)
{
    g_autoptr(GString) name = g_string_new(NULL);
    mp_rows_integer(printer->rows, value);
    mp_rows_real(printer->rows, mp_share(value, printer->sum));
    if (printer->call->format != MP_FORMAT_TABLE)
        mp_rows_integer(printer->rows, depth);
    else if (depth > 0)
        g_string_printf(name, "%s%s", printer->branches->str, fork);
    mp_append_function(name, function, printer->call->stack_style);
    mp_rows_text(printer->rows, name->str);
}

/* Those left out are summed up in one row, so that the children still account for their parent. */
static void write_children(struct tree_printer *printer, const struct mp_call_node *parent, int depth)
{
    const struct mp_call_node *node = parent->first_child;
    for (int64_t count = 0; node && count < printer->call->limit; node = node->next_sibling, count++) {
        if (node->next_sibling && mp_share(node->value, printer->sum) < printer->smallest_share)
            break;
        write_node(printer, node->value, depth, node->next_sibling ? "├ " : "└ ", node->frame->function);
        size_t length = printer->branches->len;
        g_string_append(printer->branches, depth == 0 ? "" : node->next_sibling ? "│ " : "  ");
        if (!(mp_share(node->value, printer->sum) < printer->smallest_share))
            write_children(printer, node, depth + 1);
        g_string_truncate(printer->branches, length);
    }
    struct mp_amount rest = {0, 0};
    for (; node; node = node->next_sibling)
        mp_amount_add(&rest, (struct mp_amount){node->value, 1});
    if (rest.count > 0) {
        g_autofree char *label = g_strdup_printf("[%s more]", mp_count(rest.count).text);
        write_node(printer, rest.bytes, depth, "└ ", label);
    }
}

static void print_tree(const struct mp_invocation *call, const GArray *totals, enum mp_measure measure,
                       enum mp_tree_direction direction, GError **error)
{
    g_autoptr(mp_call_tree) tree = mp_call_tree_build(call->scope->stacks, totals, direction, 0, error);
    if (!tree)
        return;
    const char *value = mp_measure_column(measure);
    bool is_table = call->format == MP_FORMAT_TABLE;
    g_autoptr(GString) branches = g_string_new(NULL);
    struct tree_printer printer = {
        .call = call,
        .rows = mp_rows_begin(stdout, call->format,
                              is_table ? MP_COLUMNS(value, "share", "function")
                                       : MP_COLUMNS(value, "share", "depth", "function")),
        .sum = mp_call_tree_root(tree)->value,
        .smallest_share = is_table && call->limit < INT64_MAX ? smallest_shown_share : 0,
        .branches = branches,
    };
    write_children(&printer, mp_call_tree_root(tree), 0);
    mp_rows_end(printer.rows);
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
    g_autoptr(GArray) totals = *error ? NULL : mp_stack_totals(call->scope, measure, error);
    if (!totals)
        return MP_STATUS_ERROR;

    if (call->format == MP_FORMAT_TABLE)
        say_sum(call->scope, totals, measure, error);
    if (measure == MP_MEASURE_LOST)
        mp_notice_unscanned(call->scope, error);
    if (call->format == MP_FORMAT_TABLE && totals->len == 0)
        return MP_STATUS_OK;
    if (typed.tree)
        print_tree(call, totals, measure, wants_callers ? MP_TREE_CALLERS : MP_TREE_CALLEES, error);
    else if (typed.functions || measure == MP_MEASURE_CPU)
        print_functions(call, totals, measure, error);
    else
        mp_print_totals(call, totals, measure, mp_totals_sum(totals), error);
    return MP_STATUS_OK;
}

const struct mp_command mp_command_top = {
    .name = "top",
    .operands = "FILE",
    .summary = "Rank call stacks or functions, flat or as a tree",
    .description =
        "Trees reach as far as the recorded stacks: record with a larger --depth to see up to main.\n"
        "In a tree, --limit counts the children of each node, and a table folds those below 1%.",
    .example = "memprof top app.db --by count --zone render\nmemprof top app.db --by peak --tree callers",
    .options = options,
    .traits = MP_ANALYSIS | MP_PRINTS_STACKS,
    .min_operands = 1,
    .max_operands = 1,
    .run = run_top,
};
