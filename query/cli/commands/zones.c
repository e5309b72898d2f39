#include "query/analysis/frames.h"
#include "query/analysis/zone_tree.h"
#include "query/cli/command.h"

static struct {
    gboolean per_thread, per_frame, merge_names;
} typed;

static const GOptionEntry options[] = {
    {"per-thread", 0, 0, G_OPTION_ARG_NONE, &typed.per_thread, "A tree for each thread, not one for all",
     NULL},
    {"per-frame", 0, 0, G_OPTION_ARG_NONE, &typed.per_frame,
     "Calls, times and allocations as means over the frames", NULL},
    {"merge-names", 0, 0, G_OPTION_ARG_NONE, &typed.merge_names,
     "Count calls under their name in the source, not the one from ZoneName", NULL},
    {0},
};

/* `frames` is 0 for overall sums. */
static void write_sum(struct mp_rows *rows, int64_t sum, int64_t frames)
{
    if (frames > 0)
        mp_rows_real(rows, mp_share(sum, frames));
    else
        mp_rows_integer(rows, sum);
}

static void write_running(struct mp_rows *rows, const struct mp_zone_timing *timing, int64_t frames)
{
    write_sum(rows, timing->total_ns - timing->suspended_ns, frames);
    write_sum(rows, timing->suspended_ns, frames);
}

static void write_times(struct mp_rows *rows, const struct mp_zone_total *total, int64_t frames,
                        bool splits_total)
{
    write_sum(rows, total->timing.calls, frames);
    write_sum(rows, total->timing.total_ns, frames);
    if (splits_total)
        write_running(rows, &total->timing, frames);
    write_sum(rows, total->timing.self_ns, frames);
    mp_rows_real(rows, total->parent_share);
    const int64_t of_one_call[] = {total->timing.calls > 0 ? total->timing.total_ns / total->timing.calls : 0,
                                   total->p50_ns, total->p90_ns, total->p99_ns, total->timing.max_ns};
    for (size_t i = 0; i < G_N_ELEMENTS(of_one_call); i++) {
        if (total->timing.calls > 0)
            mp_rows_integer(rows, of_one_call[i]);
        else
            mp_rows_null(rows);
    }
    write_sum(rows, total->alloc_count, frames);
    write_sum(rows, total->alloc_bytes, frames);
    write_sum(rows, total->live_bytes, frames);
}

static void write_identity(struct mp_rows *rows, const struct mp_zone_identity *zone)
{
    mp_rows_text(rows, *zone->function ? zone->function : NULL);
    mp_rows_text(rows, *zone->file ? zone->file : NULL);
    if (zone->line > 0)
        mp_rows_integer(rows, zone->line);
    else
        mp_rows_null(rows);
    mp_rows_text(rows, zone->label);
}

#define LATER_COLUMNS \
    "self_ns", "parent_share", "mean_ns", "p50_ns", "p90_ns", "p99_ns", "max_ns", "alloc_count", \
        "alloc_bytes", "live_bytes"

static void print_rows(const struct mp_invocation *call, const GArray *totals, int64_t frames)
{
    struct mp_rows *rows =
        mp_rows_begin(stdout, call->format,
                      MP_COLUMNS("name", "path", "depth", "calls", "total_ns", LATER_COLUMNS, "open_calls",
                                 "function", "file", "line", "label", "unfreed_bytes", "running_ns",
                                 "suspended_ns", typed.per_thread ? "thread" : NULL, "thread_name"));
    for (guint i = 0; i < totals->len; i++) {
        const struct mp_zone_total *total = &g_array_index(totals, struct mp_zone_total, i);
        mp_rows_text(rows, total->node->zone->name);
        mp_rows_text(rows, total->node->path);
        mp_rows_integer(rows, total->depth);
        write_times(rows, total, frames, false);
        mp_rows_integer(rows, total->timing.open_calls);
        write_identity(rows, total->node->zone);
        write_sum(rows, total->unfreed_bytes, frames);
        write_running(rows, &total->timing, frames);
        if (total->thread) {
            mp_rows_integer(rows, total->thread->thread);
            mp_rows_text(rows, total->thread->name);
        }
        mp_rows_skip_rest(rows);
    }
    mp_rows_end(rows);
}

static bool unfreed_differs(const GArray *totals)
{
    for (guint i = 0; i < totals->len; i++) {
        const struct mp_zone_total *total = &g_array_index(totals, struct mp_zone_total, i);
        if (total->unfreed_bytes != total->live_bytes)
            return true;
    }
    return false;
}

static bool has_suspensions(const GArray *totals)
{
    for (guint i = 0; i < totals->len; i++)
        if (g_array_index(totals, struct mp_zone_total, i).timing.suspended_ns > 0)
            return true;
    return false;
}

static struct mp_rows *begin_table(bool splits_total, bool shows_unfreed)
{
    const char *last = shows_unfreed ? "unfreed_bytes" : NULL;
    return mp_rows_begin(stdout, MP_FORMAT_TABLE,
                         splits_total ? MP_COLUMNS("zone", "calls", "total_ns", "running_ns", "suspended_ns",
                                                   LATER_COLUMNS, last)
                                      : MP_COLUMNS("zone", "calls", "total_ns", LATER_COLUMNS, last));
}

static void print_table(const GArray *totals, int64_t frames)
{
    enum { DEEPEST_INDENT = 24 };
    struct mp_rows *rows = NULL;
    bool shows_unfreed = unfreed_differs(totals), splits_total = has_suspensions(totals);
    g_autoptr(GString) label = g_string_new(NULL);
    for (guint i = 0; i < totals->len; i++) {
        const struct mp_zone_total *total = &g_array_index(totals, struct mp_zone_total, i);
        if (i == 0 || total->thread != total[-1].thread) {
            if (rows) {
                mp_rows_end(rows);
                putchar('\n');
            }
            if (total->thread)
                mp_say(MP_STYLE_HEADING, "Thread %" G_GINT64_FORMAT " %s", total->thread->thread,
                       total->thread->name ? total->thread->name : "");
            rows = begin_table(splits_total, shows_unfreed);
        }
        g_string_printf(label, "%*s%s", 2 * MIN(total->depth, DEEPEST_INDENT), "", total->node->zone->label);
        if (total->depth > DEEPEST_INDENT)
            g_string_append_printf(label, " [depth %d]", total->depth);
        if (total->node->zone->merged_names > 0)
            g_string_append_printf(label, " [%s name%s]", mp_count(total->node->zone->merged_names).text,
                                   mp_plural(total->node->zone->merged_names));
        else if (total->node->has_renamed_calls && total->timing.calls == 0)
            g_string_append(label, " [until named]");
        if (total->timing.open_calls > 0)
            g_string_append_printf(label, " [%s open]", mp_count(total->timing.open_calls).text);
        mp_rows_text(rows, label->str);
        write_times(rows, total, frames, splits_total);
        if (shows_unfreed)
            write_sum(rows, total->unfreed_bytes, frames);
    }
    mp_rows_end(rows);
}

/* What happened before the first frame or after the last belongs to none. */
static mp_zone_tree *zones_of_frames(const struct mp_invocation *call, unsigned tree_options, int64_t *count,
                                     GError **error)
{
    g_autoptr(mp_frames) frames = mp_frames_read(call->scope, NULL, error);
    if (!frames || frames->rows->len == 0) {
        mp_fail(error, "--per-frame needs frames, and there are none: see memprof frames");
        return NULL;
    }
    *count = frames->rows->len;
    mp_scope scope = mp_frames_scope_from(frames, 0);
    return mp_zone_tree_build(&scope, tree_options, error);
}

static enum mp_status run_zones(const struct mp_invocation *call, GError **error)
{
    int64_t frames = 0;
    unsigned tree_options = typed.per_thread ? MP_ZONES_PER_THREAD : 0;
    if (typed.merge_names)
        tree_options |= MP_ZONES_MERGE_NAMES;
    else if (call->format == MP_FORMAT_TABLE && !call->scope->zone_node_ids)
        tree_options |= MP_ZONES_MERGE_MANY_NAMES;
    g_autoptr(mp_zone_tree) tree = typed.per_frame ? zones_of_frames(call, tree_options, &frames, error)
                                                   : mp_zone_tree_build(call->scope, tree_options, error);
    if (!tree)
        return MP_STATUS_ERROR;
    const GArray *totals = tree->rows;
    if (call->format != MP_FORMAT_TABLE) {
        print_rows(call, totals, frames);
    } else if (totals->len == 0) {
        mp_say(MP_STYLE_PLAIN,
               mp_scope_is_everything(call->scope)
                   ? "The capture has no zones: the program marks them with MEMPROF_ZONE(\"name\")."
                   : "No zone passes the filters.");
    } else {
        if (frames > 0)
            mp_say(MP_STYLE_HEADING, "Means over %s frame%s", mp_count(frames).text, mp_plural(frames));
        print_table(totals, frames);
        if (!call->scope->untracked && mp_capture_has_tracked(call->db, error))
            mp_say(MP_STYLE_FAINT, "Allocations include tracked blocks (--untracked leaves them out).");
    }
    return MP_STATUS_OK;
}

const struct mp_command mp_command_zones = {
    .name = "zones",
    .operands = "FILE",
    .summary = "Show the tree of timed zones, with their allocations",
    .description = "The mean, percentiles and max are of one call. Allocations count in the innermost zone.\n"
                   "Where fibers switch, the total is split into time running and time suspended.\n"
                   "Zones that share a name are shown as NAME (FILE:LINE), which --zone takes too.\n"
                   "Calls count under the name that Tracy's ZoneName gives them. Without --zone, the table\n"
                   "merges a zone that has more than 50 such names.",
    .example = "memprof zones app.db --per-thread\nmemprof zones app.db --per-frame --frames 100-",
    .options = options,
    .traits = MP_OPENS_CAPTURE | MP_TAKES_FORMAT | MP_TAKES_FILTERS,
    .min_operands = 1,
    .max_operands = 1,
    .run = run_zones,
};
