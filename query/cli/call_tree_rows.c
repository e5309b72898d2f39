#include "query/cli/call_tree_rows.h"

#include "query/cli/missing_symbols.h"

static const double smallest_shown_share = 0.01;

enum { LEAST_FOLDED_FRAMES = 3 };

struct tree_printer {
    const struct mp_invocation *call;
    struct mp_rows *rows;
    int64_t sum;
    double smallest_share;
    GString *branches; /* what a table draws before the names of the current node's children */
    GError **error;
};

static void write_row(struct tree_printer *printer, int64_t value, int depth, const char *fork,
                      const char *text)
{
    bool is_table = printer->call->format == MP_FORMAT_TABLE;
    mp_rows_integer(printer->rows, value);
    mp_rows_real(printer->rows, mp_share(value, printer->sum));
    if (!is_table)
        mp_rows_integer(printer->rows, depth);
    g_autofree char *drawn =
        is_table && depth > 0 ? g_strconcat(printer->branches->str, fork, text, NULL) : NULL;
    mp_rows_text(printer->rows, drawn ? drawn : text);
}

static bool has_all_of_parent(const struct mp_call_node *node)
{
    return node && !node->next_sibling && node->value == node->parent->value;
}

/* A chain of library frames that nothing branches from takes one row. Returns the last node of the row. */
static const struct mp_call_node *write_node(struct tree_printer *printer, const struct mp_call_node *node,
                                             int depth, const char *fork)
{
    enum mp_stack_style style = printer->call->stack_style;
    const struct mp_call_node *last = node;
    guint count = 1;
    for (; style != MP_STACK_FULL && mp_frame_may_fold(node->frame) && has_all_of_parent(last->first_child) &&
           mp_frame_may_fold(last->first_child->frame);
         count++)
        last = last->first_child;
    g_autoptr(GString) text = g_string_new(NULL);
    mp_append_function(text, node->frame->function, style);
    if (count >= LEAST_FOLDED_FRAMES) {
        mp_append_function(g_string_append(text, " … "), last->frame->function, style);
        g_string_append_printf(text, " (%u frames)", count);
    }
    write_row(printer, node->value, depth, fork, text->str);
    if (printer->call->format == MP_FORMAT_TABLE)
        mp_missing_symbols_note(printer->call->scope, node->frame, printer->error);
    return count >= LEAST_FOLDED_FRAMES ? last : node;
}

/*
 * Those left out are summed up in one row, so that the children still account for their parent. An only child
 * is not indented further, or a whole stack would run off the screen.
 */
static void write_children(struct tree_printer *printer, const struct mp_call_node *parent, int depth)
{
    const struct mp_call_node *node = parent->first_child;
    for (int64_t count = 0; node && count < printer->call->limit; node = node->next_sibling, count++) {
        bool is_small = mp_share(node->value, printer->sum) < printer->smallest_share;
        if (node->next_sibling && is_small)
            break;
        bool is_only = count == 0 && !node->next_sibling;
        const struct mp_call_node *last = write_node(printer, node, depth,
                                                     is_only              ? "↳ "
                                                     : node->next_sibling ? "├ "
                                                                          : "└ ");
        size_t length = printer->branches->len;
        g_string_append(printer->branches, depth == 0 || is_only ? "" : node->next_sibling ? "│ " : "  ");
        if (!is_small)
            write_children(printer, last, depth + 1);
        g_string_truncate(printer->branches, length);
    }
    struct mp_amount rest = {0, 0};
    for (; node; node = node->next_sibling)
        mp_amount_add(&rest, (struct mp_amount){node->value, 1});
    if (rest.count > 0) {
        g_autofree char *label = g_strdup_printf("[%s more]", mp_count(rest.count).text);
        write_row(printer, rest.bytes, depth, "└ ", label);
    }
}

void mp_print_call_tree(const struct mp_invocation *call, const GArray *totals, enum mp_measure measure,
                        enum mp_tree_direction direction, GError **error)
{
    bool is_table = call->format == MP_FORMAT_TABLE;
    double smallest_share = is_table && call->limit < INT64_MAX ? smallest_shown_share : 0;
    g_autoptr(mp_call_tree) tree =
        mp_call_tree_build(call->scope->stacks, totals, direction, smallest_share, error);
    if (!tree)
        return;
    const char *value = mp_measure_column(measure);
    g_autoptr(GString) branches = g_string_new(NULL);
    struct tree_printer printer = {
        .call = call,
        .rows = mp_rows_begin(stdout, call->format,
                              is_table ? MP_COLUMNS(value, "share", "function")
                                       : MP_COLUMNS(value, "share", "depth", "function")),
        .sum = mp_call_tree_root(tree)->value,
        .smallest_share = smallest_share,
        .branches = branches,
        .error = error,
    };
    write_children(&printer, mp_call_tree_root(tree), 0);
    mp_rows_end(printer.rows);
}
