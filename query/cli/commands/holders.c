#include "query/analysis/snapshot_blocks.h"
#include "query/cli/holder_rows.h"
#include "query/cli/snapshot_section.h"

static gboolean lists_sites;

static const GOptionEntry options[] = {
    {"sites", 0, 0, G_OPTION_ARG_NONE, &lists_sites, "List where the blocks were allocated, as with --holder",
     NULL},
    {0},
};

static void print_sites(const struct mp_invocation *call, const mp_snapshot_choice *choice, GError **error)
{
    g_autoptr(GArray) now = mp_snapshot_caller_totals(call->scope, choice, false, error);
    g_autoptr(GArray) earlier = mp_snapshot_caller_totals(call->scope, choice, true, error);
    if (*error)
        return;
    g_autoptr(GArray) sites = mp_site_gains(now, earlier);
    g_autoptr(GArray) by_callers = mp_caller_gains(now, earlier);
    g_autoptr(mp_site_callers) callers = mp_site_callers_new(by_callers);
    mp_say_snapshots(call, choice);
    mp_site_list *list = mp_site_list_begin_with_callers(call, MP_COLUMNS("bytes", "blocks"), error);
    for (guint i = 0; i < MIN(sites->len, call->limit); i++) {
        const struct mp_stack_total *site = &g_array_index(sites, struct mp_stack_total, i);
        mp_rows_integer(list->rows, site->bytes);
        mp_rows_integer(list->rows, site->count);
        mp_site_list_add_via(list, site->pool_id, site->stack_id, callers);
    }
    mp_site_list_end(list);
    mp_say_omitted(call, sites->len, "site");
}

static void print_table(const struct mp_invocation *call, const struct mp_snapshot_pair *pair,
                        const mp_holder_tree *tree, GError **error)
{
    g_autofree char *now = mp_describe_amount(tree->top.retained);
    g_autofree char *before = mp_describe_amount(tree->top.retained_before);
    mp_say_snapshot_pair(pair);
    mp_say(MP_STYLE_PLAIN, "%s%s%s", now, tree->compares ? ", from " : "", tree->compares ? before : "");
    if (!tree->top.first_child)
        return;
    putchar('\n');
    mp_print_holder_table(call, tree, error);
}

/* A table leaves out the processes that have none of the chosen blocks, unless none has any. */
static void print_tables(const struct mp_invocation *call, const mp_snapshot_choice *choice, GError **error)
{
    guint shown = 0, next = 0;
    for (; next < choice->pairs->len && shown < mp_shown_processes(call, choice->pairs->len); next++) {
        g_autoptr(mp_holder_tree) tree =
            mp_holder_tree_build(call->scope, mp_snapshot_pair_at(choice, next), error);
        if (*error)
            return;
        if (!tree->top.first_child)
            continue;
        if (shown++ > 0)
            putchar('\n');
        print_table(call, mp_snapshot_pair_at(choice, next), tree, error);
    }
    mp_say_omitted_processes(call, shown + choice->pairs->len - next);
    if (shown > 0) {
        mp_notice_snapshot_notes(choice);
        return;
    }
    mp_say_snapshots(call, choice);
    mp_say(MP_STYLE_PLAIN, "No such block was live.");
}

static void print_rows(const struct mp_invocation *call, const mp_snapshot_choice *choice, GError **error)
{
    g_autoptr(mp_site_list) list = NULL;
    for (guint i = 0; i < choice->pairs->len; i++) {
        const struct mp_snapshot_pair *pair = mp_snapshot_pair_at(choice, i);
        g_autoptr(mp_holder_tree) tree = mp_holder_tree_build(call->scope, pair, error);
        if (*error)
            return;
        list = list ? list : mp_holder_list_begin(call, error);
        mp_holder_list_add(call, list, pair->now, tree);
    }
    mp_say_snapshots(call, choice);
}

static enum mp_status run_holders(const struct mp_invocation *call, GError **error)
{
    g_autoptr(mp_snapshot_choice) choice = mp_snapshots_choose(call->scope, error);
    if (choice)
        (lists_sites                       ? print_sites
         : call->format == MP_FORMAT_TABLE ? print_tables
                                           : print_rows)(call, choice, error);
    return MP_STATUS_OK;
}

const struct mp_command mp_command_holders = {
    .name = "holders",
    .operands = "FILE",
    .summary = "Show what keeps a snapshot's memory alive, as a tree",
    .description =
        "A holder retains what would be freed if it went away. -n counts the children of each holder,\n"
        "and a table folds those below 1% unless -n 0 is given.",
    .example = "memprof holders server.db\n"
               "memprof holders server.db --since previous\n"
               "memprof holders server.db --holder g_server.audit --sites",
    .options = options,
    .traits = MP_SNAPSHOT_ANALYSIS | MP_TAKES_SINCE | MP_PRINTS_STACKS,
    .min_operands = 1,
    .max_operands = 1,
    .run = run_holders,
};
