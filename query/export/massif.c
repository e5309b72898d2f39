/* Valgrind's massif format: the heap at evenly spaced moments and at its peak, some with a call tree. */
#include "query/analysis/capture_facts.h"
#include "query/analysis/cut_stacks.h"
#include "query/analysis/moments.h"
#include "query/export/tree.h"
#include "query/text/units.h"

/* A tree of callers has a line for nearly every frame of every stack, so with many the smallest are summed.
 */
enum { MOST_WHOLE_STACKS = 1000 };
#define LEAST_SHARE 0.001

struct massif {
    const struct mp_export *export;
    const mp_moments *moments;
    int snapshot_count;
};

/* Readers drop everything after a #, which the names of lambdas hold. */
static void write_text_line(FILE *out, const char *text)
{
    g_autofree char *printable = mp_printable(text);
    fprintf(out, "%s\n", g_strdelimit(printable, "#", '_'));
}

static char *describe(const struct mp_stack_frame *frame)
{
    if (!frame)
        return g_strdup("(heap allocation functions) malloc/new/new[], --alloc-fns, etc.");
    if (!*frame->file && !*frame->module_path)
        return g_strdup_printf("0x0: %s", frame->function);
    if (!*frame->file)
        return g_strdup_printf("0x0: %s (in %s)", frame->function, frame->module_path);
    g_autofree char *file = g_path_get_basename(frame->file);
    return g_strdup_printf("0x0: %s (%s:%d)", frame->function, file, frame->line);
}

static void write_node(FILE *out, const struct mp_call_node *node, int depth, double least)
{
    guint shown = 0;
    int64_t rest_bytes = node->value - node->self;
    for (const struct mp_call_node *child = node->first_child; child && (double)child->value >= least;
         child = child->next_sibling, shown++)
        rest_bytes -= child->value;
    guint rest_count = node->child_count - shown;
    g_autofree char *description = describe(node->frame);
    fprintf(out, "%*sn%u: %" G_GINT64_FORMAT " ", depth, "", shown + (rest_count > 0), node->value);
    write_text_line(out, description);
    for (const struct mp_call_node *child = node->first_child; shown-- > 0; child = child->next_sibling)
        write_node(out, child, depth + 1, least);
    if (rest_count > 0)
        fprintf(out, "%*sn0: %" G_GINT64_FORMAT " in %u place%s below massif's threshold (%.2f%%)\n",
                depth + 1, "", rest_bytes, rest_count, rest_count > 1 ? "s, all" : ",", LEAST_SHARE * 100);
}

static void write_tree(const struct mp_export *export, const GArray *totals, GError **error)
{
    double least_share = totals->len > MOST_WHOLE_STACKS ? LEAST_SHARE : 0;
    g_autoptr(mp_call_tree) tree =
        mp_call_tree_build(export->scope->stacks, totals, MP_TREE_CALL_SITES, least_share, error);
    if (tree)
        write_node(export->out, mp_call_tree_root(tree), 0,
                   least_share * (double)mp_call_tree_root(tree)->value);
}

/* `totals` is NULL for a snapshot without a tree. */
static void write_snapshot(struct massif *massif, int64_t time_ns, int64_t bytes, const char *kind,
                           const GArray *totals, GError **error)
{
    /* Whole milliseconds, as massif writes them, unless the moments would then run together. */
    int decimals = massif->moments->step_ns < 1000000 ? 3 : 0;
    fprintf(massif->export->out,
            "#-----------\nsnapshot=%d\n#-----------\ntime=%.*f\nmem_heap_B=%" G_GINT64_FORMAT
            "\nmem_heap_extra_B=0\nmem_stacks_B=0\nheap_tree=%s\n",
            massif->snapshot_count++, decimals, (double)MAX(time_ns, 0) / 1e6, bytes,
            totals ? kind : "empty");
    if (totals)
        write_tree(massif->export, totals, error);
}

static void write_header(const struct mp_export *export, GError **error)
{
    const mp_scope *scope = export->scope;
    g_autoptr(GPtrArray) remarks = mp_export_remarks(export, error);
    g_autofree char *command = mp_capture_command(scope->db, 0, error);
    g_autoptr(GString) description = g_string_new("desc: recorded by memprof");
    if (!scope->pool_ids && !scope->untracked && mp_capture_has_tracked(scope->db, error))
        g_string_append(description, "; the heap, without tracked blocks (--pool shows those)");
    for (guint i = 0; i < remarks->len; i++)
        g_string_append_printf(description, "; %s", (const char *)remarks->pdata[i]);
    write_text_line(export->out, description->str);
    fputs("cmd: ", export->out);
    write_text_line(export->out, command);
    fputs("time_unit: ms\n", export->out);
}

void mp_export_massif(const struct mp_export *export, GError **error)
{
    struct mp_peak peak;
    if (!mp_peak_find(export->scope, &peak, error))
        return;
    g_autoptr(GArray) at_peak = mp_peak_caller_totals(export->scope, &peak, error);
    if (at_peak)
        mp_export_add_note(export, mp_describe_cut_totals(export->scope, MP_MEASURE_PEAK, at_peak, error));
    g_autoptr(mp_moments) moments = mp_moments_find(export->scope, error);
    struct massif massif = {.export = export, .moments = moments};
    write_header(export, error);
    int peak_moment = MIN(mp_moment_from(moments, peak.time_ns), MP_MOMENTS - 1);
    for (int moment = 0; moment < MP_MOMENTS && !*error; moment++) {
        if (moment == peak_moment)
            write_snapshot(&massif, peak.time_ns, mp_totals_sum(at_peak), "peak", at_peak, error);
        g_autoptr(GArray) details = mp_moment_details(moments, moment);
        write_snapshot(&massif, mp_moment_ns(moments, moment), moments->bytes[moment], "detailed", details,
                       error);
    }
}
