#include <inttypes.h>

#include "query/analysis/root_paths.h"
#include "query/cli/site_list.h"
#include "query/cli/snapshot_section.h"

enum { WIDEST_POINTER = 48, DETAILED_PATHS = 5 };

static struct {
    char *allocation, *address;
} typed;

static const GOptionEntry options[] = {
    {"allocation", 0, 0, G_OPTION_ARG_FILENAME, &typed.allocation, "The block with this id in `allocations`",
     "ID"},
    {"address", 0, 0, G_OPTION_ARG_FILENAME, &typed.address, "The block that has this address in it",
     "ADDRESS"},
    {0},
};

/* As SQL prints a number, or with 0x as a debugger does. */
static uint64_t parse_number(const char *option, const char *text, GError **error)
{
    guint64 number = 0;
    bool is_hex = text && g_ascii_strncasecmp(text, "0x", 2) == 0;
    if (text &&
        !g_ascii_string_to_unsigned(text + (is_hex ? 2 : 0), is_hex ? 16 : 10, 1, G_MAXINT64, &number, NULL))
        mp_fail(error, "--%s takes a number above 0, such as 1234 or 0x4d2, not '%s'", option, text);
    return number;
}

static struct mp_wanted_block parse_wanted(const struct mp_criteria *criteria, GError **error)
{
    bool has_filter = criteria->functions || criteria->types || criteria->holders || criteria->pools ||
                      criteria->threads || criteria->zones || criteria->from || criteria->to ||
                      criteria->frames;
    if (typed.allocation && typed.address)
        mp_fail(error, "give --allocation or --address, not both");
    if (!typed.allocation && !typed.address && !has_filter)
        mp_fail(error,
                "say which blocks, with --function, --type, --allocation, --address or another filter");
    return (struct mp_wanted_block){(int64_t)parse_number("allocation", typed.allocation, error),
                                    parse_number("address", typed.address, error)};
}

static const struct mp_path_link *link_at(const struct mp_pointer_chain *chain, guint i)
{
    return &g_array_index(chain->links, struct mp_path_link, i);
}

static char *label_of(const struct mp_invocation *call, const struct mp_path_link *link)
{
    GString *label = g_string_new(NULL);
    mp_append_function(label, link->pointer, call->stack_style);
    if (link->offset >= 0)
        g_string_append_printf(label, " at +%" PRId64, link->offset);
    return g_string_free(label, FALSE);
}

static void print_links(const struct mp_invocation *call, const struct mp_pointer_chain *chain, guint first,
                        GError **error)
{
    g_autoptr(GPtrArray) labels = g_ptr_array_new_with_free_func(g_free);
    size_t width = 0;
    for (guint i = first; i < chain->links->len; i++) {
        g_autofree char *label = label_of(call, link_at(chain, i));
        g_ptr_array_add(labels, mp_printable(label));
        width = MAX(width, mp_text_width(labels->pdata[i - first]));
    }
    for (guint i = first; i < chain->links->len; i++) {
        const char *label = labels->pdata[i - first];
        g_autofree char *what =
            mp_describe_blocks(call, link_at(chain, i)->type, link_at(chain, i)->stack_id, error);
        g_autofree char *printable = mp_printable(what);
        g_autofree char *repeats = mp_printable(link_at(chain, i)->repeats);
        size_t padding = MAX(MIN(width, WIDEST_POINTER), mp_text_width(label)) - mp_text_width(label);
        printf("    %s%*s  %s%s%s\n", label, (int)padding, "", printable, *repeats ? ", then " : "", repeats);
    }
}

static void say_path(const struct mp_root_path *path)
{
    g_autofree char *amount = mp_describe_amount(path->amount);
    bool is_lost = path->kind <= MP_LEAK_INDIRECT;
    mp_say(is_lost ? MP_STYLE_BAD : MP_STYLE_ACCENT, "%s%s: %s", amount,
           is_lost                         ? ", lost"
           : path->kind == MP_LEAK_UNKNOWN ? ", with no root that was found"
                                           : "",
           path->chain.text);
}

static void print_details(const struct mp_invocation *call, const struct mp_root_path *path, GError **error)
{
    print_links(call, &path->chain, 0, error);
    if (path->cycle.links) {
        mp_say(MP_STYLE_PLAIN, "  The first block is in a cycle: %s", path->cycle.text);
        print_links(call, &path->cycle, 1, error);
    }
    g_autofree char *shared = mp_describe_amount(path->shared);
    mp_say(MP_STYLE_FAINT, "  %s %" PRId64 " at 0x%" PRIx64,
           path->amount.count > 1 ? "Such as allocation" : "Allocation", path->example_id,
           path->example_address);
    if (path->shared.count > 0)
        mp_say(MP_STYLE_PLAIN, "  Shared with another root: %s", shared);
}

/* As far as their sums and their first block can tell. */
static bool lead_to_same_blocks(const struct mp_root_path *a, const struct mp_root_path *b)
{
    return a->example_id == b->example_id && a->amount.bytes == b->amount.bytes &&
           a->amount.count == b->amount.count && b->shared.count == b->amount.count;
}

/* A further way to the same blocks takes one line, as does each path after the first few. */
static void print_paths(const struct mp_invocation *call, const GArray *paths, GError **error)
{
    bool is_full = call->stack_style == MP_STACK_FULL;
    for (guint i = 0, count = 0; i < paths->len; i++) {
        const struct mp_root_path *path = &g_array_index(paths, struct mp_root_path, i);
        if (!is_full && i > 0 && lead_to_same_blocks(path - 1, path)) {
            mp_say(MP_STYLE_PLAIN, "  Also by %s", path->chain.text);
            continue;
        }
        if (is_full || count++ <= DETAILED_PATHS)
            putchar('\n');
        say_path(path);
        if (count <= DETAILED_PATHS)
            print_details(call, path, error);
        else if (path->cycle.text)
            mp_say(MP_STYLE_PLAIN, "  The first block is in a cycle: %s", path->cycle.text);
    }
}

static void print_table(const struct mp_invocation *call, const struct mp_snapshot_pair *pair,
                        const mp_root_paths *paths, GError **error)
{
    g_autofree char *amount = mp_describe_amount(paths->amount);
    mp_say_snapshot_pair(pair);
    mp_say(MP_STYLE_PLAIN, "%s, on %s path%s", amount, mp_count(paths->path_count).text,
           mp_plural(paths->path_count));
    print_paths(call, paths->paths, error);
    if (paths->path_count > call->limit)
        putchar('\n');
    mp_say_omitted(call, paths->path_count, "path");
}

static void write_rows(mp_site_list *list, const struct mp_snapshot_info *snapshot,
                       const mp_root_paths *paths)
{
    for (guint i = 0; i < paths->paths->len; i++) {
        const struct mp_root_path *path = &g_array_index(paths->paths, struct mp_root_path, i);
        const struct mp_path_link *last = link_at(&path->chain, path->chain.links->len - 1);
        mp_rows_text(list->rows, snapshot->name);
        mp_rows_integer(list->rows, snapshot->pid);
        mp_rows_text(list->rows, mp_leak_kind_name(path->kind));
        mp_rows_integer(list->rows, path->amount.bytes);
        mp_rows_integer(list->rows, path->amount.count);
        mp_rows_integer(list->rows, path->shared.bytes);
        mp_rows_text(list->rows, path->kind == MP_LEAK_REACHABLE ? link_at(&path->chain, 0)->pointer : NULL);
        mp_rows_text(list->rows, path->chain.text);
        mp_rows_text(list->rows, path->cycle.text);
        mp_rows_text(list->rows, last->type);
        mp_rows_integer(list->rows, path->example_id);
        mp_rows_integer(list->rows, (int64_t)path->example_address);
        mp_site_list_add(list, last->pool_id, last->stack_id);
    }
}

static mp_site_list *begin_list(const struct mp_invocation *call, GError **error)
{
    return mp_site_list_begin(call,
                              MP_COLUMNS("snapshot", "pid", "kind", "bytes", "blocks", "shared_bytes", "root",
                                         "path", "cycle", "type", "allocation_id", "address"),
                              error);
}

/* One block that is not there is a mistake. That none of a kind is left is an answer. */
static void say_none(const struct mp_invocation *call, const mp_snapshot_choice *choice,
                     struct mp_wanted_block wanted, GError **error)
{
    if (mp_wants_one_block(wanted)) {
        mp_fail_for_missing_block(call->scope, choice, wanted, error);
        return;
    }
    mp_say_snapshots(call, choice);
    if (call->format == MP_FORMAT_TABLE)
        mp_say(MP_STYLE_PLAIN, "No such block was live.");
    else
        mp_site_list_end(begin_list(call, error));
}

static enum mp_status run_why(const struct mp_invocation *call, GError **error)
{
    struct mp_wanted_block wanted = parse_wanted(&call->criteria, error);
    g_autoptr(mp_snapshot_choice) choice = *error ? NULL : mp_snapshots_choose(call->scope, error);
    if (!choice)
        return MP_STATUS_ERROR;
    g_autoptr(mp_site_list) list = NULL;
    guint shown = 0, next = 0;
    for (; next < choice->pairs->len && shown < mp_shown_processes(call, choice->pairs->len); next++) {
        const struct mp_snapshot_pair *pair = mp_snapshot_pair_at(choice, next);
        g_autoptr(mp_root_paths) paths =
            mp_root_paths_find(call->scope, pair->now, wanted, call->limit, error);
        if (!paths)
            return MP_STATUS_ERROR;
        if (paths->path_count == 0)
            continue;
        if (call->format != MP_FORMAT_TABLE) {
            list = list ? list : begin_list(call, error);
            write_rows(list, pair->now, paths);
        } else {
            fputs(shown > 0 ? "\n" : "", stdout);
            print_table(call, pair, paths, error);
        }
        shown++;
    }
    if (shown == 0)
        say_none(call, choice, wanted, error);
    else if (list)
        mp_say_snapshots(call, choice);
    else
        mp_notice_snapshot_notes(choice);
    mp_say_omitted_processes(call, shown + choice->pairs->len - next);
    return MP_STATUS_OK;
}

const struct mp_command mp_command_why = {
    .name = "why",
    .operands = "FILE",
    .summary = "Show the pointers that lead to some blocks of a snapshot",
    .description =
        "It finds the shortest path from each of the nearest roots, and sums up paths that are alike.\n"
        "For lost blocks it shows what is left of the path, and the cycle if there is one.",
    .example = "memprof why server.db --function 'Texture::Texture'\n"
               "memprof why server.db --type Session --snapshot idle\n"
               "memprof why server.db --address 0x55d0c8a012c0",
    .options = options,
    .traits = MP_SNAPSHOT_ANALYSIS | MP_PRINTS_STACKS,
    .min_operands = 1,
    .max_operands = 1,
    .run = run_why,
};
