#include "query/cli/holder_rows.h"

#include <string.h>

#include "query/cli/snapshot_section.h"

static const double smallest_shown_share = 0.01;

enum { LONGEST_PATH = 48, LONGEST_NAME = 64 };

struct holder_printer {
    const struct mp_invocation *call;
    bool compares;
    struct mp_rows *rows;
    int64_t whole_bytes;   /* what shares are of */
    double smallest_bytes; /* that earn a holder a row */
    GString *branches;     /* drawn before the names of the current holder's children */
    GError **error;
};

/* `own_bytes` is negative in a row that sums up several holders. */
static void write_amounts(const struct holder_printer *printer, struct mp_amount growth,
                          int64_t retained_bytes, int64_t own_bytes)
{
    mp_rows_integer(printer->rows, growth.bytes);
    if (!printer->compares)
        mp_rows_real(printer->rows, mp_share(growth.bytes, printer->whole_bytes));
    mp_rows_integer(printer->rows, growth.count);
    if (printer->compares || own_bytes >= 0)
        mp_rows_integer(printer->rows, printer->compares ? retained_bytes : own_bytes);
    else
        mp_rows_null(printer->rows);
}

/* The rows above show how a long path begins. */
static char *label_of(const struct holder_printer *printer, const struct mp_holder_entry *holder,
                      const char *fork)
{
    bool is_root = !holder->parent->parent;
    bool is_whole =
        is_root || printer->call->stack_style == MP_STACK_FULL || strlen(holder->path) <= LONGEST_PATH;
    GString *label = g_string_new(printer->branches->str);
    g_string_append(g_string_append(label, is_root ? "" : fork), is_whole ? "" : "…");
    g_autofree char *name = mp_printable(is_whole ? holder->path : holder->name);
    if (printer->call->stack_style == MP_STACK_FULL || g_utf8_strlen(name, -1) <= LONGEST_NAME)
        g_string_append(label, is_whole ? holder->path : holder->name);
    else
        g_string_append(g_string_append_len(label, name, g_utf8_offset_to_pointer(name, LONGEST_NAME) - name),
                        "…");
    return g_string_free(label, FALSE);
}

static void write_holder(const struct holder_printer *printer, const struct mp_holder_entry *holder,
                         const char *fork)
{
    g_autofree char *label = label_of(printer, holder, fork);
    g_autofree char *what = mp_describe_blocks(printer->call, holder->type, holder->stack_id, printer->error);
    write_amounts(printer, mp_holder_growth(holder), holder->retained.bytes, holder->own.bytes);
    mp_rows_text(printer->rows, label);
    mp_rows_text(printer->rows, what);
}

static double weight_of(const struct mp_holder_entry *holder)
{
    return fabs((double)mp_holder_growth(holder).bytes);
}

/* Memory that moved within a holder is a change too. */
static bool has_changed(const struct mp_holder_entry *holder)
{
    struct mp_amount growth = mp_holder_growth(holder);
    bool changed = growth.bytes != 0 || growth.count != 0;
    for (const struct mp_holder_entry *child = holder->first_child; child && !changed;
         child = child->next_sibling)
        changed = has_changed(child);
    return changed;
}

/* Those left out are summed up in one row, unless they are below the roots and small even together. */
static void write_children(const struct holder_printer *printer, const struct mp_holder_entry *parent)
{
    g_autoptr(GPtrArray) shown = g_ptr_array_new();
    struct mp_amount rest = {0, 0}, rest_retained = {0, 0};
    int64_t rest_count = 0;
    for (struct mp_holder_entry *holder = parent->first_child; holder; holder = holder->next_sibling) {
        if (!has_changed(holder))
            continue;
        if (shown->len < printer->call->limit && weight_of(holder) >= printer->smallest_bytes) {
            g_ptr_array_add(shown, holder);
            continue;
        }
        mp_amount_add(&rest, mp_holder_growth(holder));
        mp_amount_add(&rest_retained, holder->retained);
        rest_count++;
    }
    bool shows_rest =
        rest_count > 0 && (!parent->parent || fabs((double)rest.bytes) >= printer->smallest_bytes);
    for (guint i = 0; i < shown->len; i++) {
        bool is_last = i + 1 == shown->len && !shows_rest;
        write_holder(printer, shown->pdata[i], is_last ? "└ " : "├ ");
        size_t length = printer->branches->len;
        g_string_append(printer->branches, !parent->parent ? "" : is_last ? "  " : "│ ");
        if (printer->call->stack_style != MP_STACK_ONE_LINE)
            write_children(printer, shown->pdata[i]);
        g_string_truncate(printer->branches, length);
    }
    if (!shows_rest)
        return;
    g_autofree char *label = g_strdup_printf("%s%s[%s more]", printer->branches->str,
                                             parent->parent ? "└ " : "", mp_count(rest_count).text);
    write_amounts(printer, rest, rest_retained.bytes, -1);
    mp_rows_text(printer->rows, label);
    mp_rows_null(printer->rows);
}

void mp_print_holder_table(const struct mp_invocation *call, const mp_holder_tree *tree, GError **error)
{
    double all_weights = 0;
    for (const struct mp_holder_entry *root = tree->top.first_child; root; root = root->next_sibling)
        all_weights += weight_of(root);
    g_autoptr(GString) branches = g_string_new(NULL);
    struct holder_printer printer = {
        .call = call,
        .compares = tree->compares,
        .rows = mp_rows_begin(
            stdout, MP_FORMAT_TABLE,
            tree->compares ? MP_COLUMNS("grown_bytes", "blocks", "retained_bytes", "holder", "what")
                           : MP_COLUMNS("retained_bytes", "share", "blocks", "own_bytes", "holder", "what")),
        .whole_bytes = tree->top.retained.bytes,
        .smallest_bytes = call->limit < INT64_MAX ? all_weights * smallest_shown_share : 0,
        .branches = branches,
        .error = error,
    };
    write_children(&printer, &tree->top);
    mp_rows_end(printer.rows);
}

mp_site_list *mp_holder_list_begin(const struct mp_invocation *call, GError **error)
{
    return mp_site_list_begin(call,
                              MP_COLUMNS("snapshot", "pid", "id", "parent_id", "depth", "kind", "path",
                                         "type", "blocks", "bytes", "retained_blocks", "retained_bytes",
                                         call->scope->since ? "grown_blocks" : NULL, "grown_bytes"),
                              error);
}

static void write_id(struct mp_rows *rows, int64_t id)
{
    if (id)
        mp_rows_integer(rows, id);
    else
        mp_rows_null(rows);
}

static void add_children(const struct mp_invocation *call, mp_site_list *list,
                         const struct mp_snapshot_info *snapshot, const struct mp_holder_entry *parent,
                         int depth)
{
    int64_t count = 0;
    for (const struct mp_holder_entry *holder = parent->first_child; holder; holder = holder->next_sibling) {
        if (!has_changed(holder) || count++ >= call->limit)
            continue;
        struct mp_amount amounts[] = {holder->own, holder->retained, mp_holder_growth(holder)};
        mp_rows_text(list->rows, snapshot->name);
        mp_rows_integer(list->rows, snapshot->pid);
        write_id(list->rows, holder->id);
        write_id(list->rows, parent->id);
        mp_rows_integer(list->rows, depth);
        mp_rows_text(list->rows, holder->kind);
        mp_rows_text(list->rows, holder->path);
        mp_rows_text(list->rows, holder->type);
        for (size_t i = 0; i < G_N_ELEMENTS(amounts) - !call->scope->since; i++) {
            mp_rows_integer(list->rows, amounts[i].count);
            mp_rows_integer(list->rows, amounts[i].bytes);
        }
        if (holder->stack_id)
            mp_site_list_add(list, holder->pool_id, holder->stack_id);
        else
            mp_rows_skip_rest(list->rows);
        add_children(call, list, snapshot, holder, depth + 1);
    }
}

void mp_holder_list_add(const struct mp_invocation *call, mp_site_list *list,
                        const struct mp_snapshot_info *snapshot, const mp_holder_tree *tree)
{
    add_children(call, list, snapshot, &tree->top, 0);
}
