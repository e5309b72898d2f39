/* Valgrind's massif format: the heap at evenly spaced moments and at its peak, some with a call tree. */
#include "query/analysis/blocks.h"
#include "query/analysis/notices.h"
#include "query/analysis/peak.h"
#include "query/export/tree.h"
#include "query/text/units.h"

enum { MOMENTS = 100, MOMENTS_PER_TREE = 10, TREES = MOMENTS / MOMENTS_PER_TREE };

/* Each array holds the changes from one moment to the next, and has room for those after the last. */
struct site_history {
    int64_t pool_id, stack_id;
    int64_t bytes[TREES + 1];
};

struct massif {
    const struct mp_export *export;
    int64_t first_ns, step_ns;
    int64_t bytes[MOMENTS + 1];
    GArray *sites;
    int snapshot_count;
};

static void choose_moments(struct massif *massif, GError **error)
{
    const mp_scope *scope = massif->export->scope;
    g_autoptr(GString) chosen = g_string_new(NULL);
    mp_where_in(chosen, "id", scope->process_ids);
    int64_t dropped_ns = mp_sql_integer(scope->db, error, "SELECT dropped_before_ns FROM capture");
    int64_t end_ns = mp_sql_integer(scope->db, error,
                                    "SELECT max(min(coalesce(end_ns, duration_ns), duration_ns))"
                                    " FROM processes, capture WHERE 1%s",
                                    chosen->str);
    int64_t from_ns = MAX(scope->from_ns, dropped_ns);
    int64_t last_ns = MAX(MIN(end_ns, scope->to_ns - 1), from_ns);
    massif->step_ns = MAX((last_ns - from_ns) / (MOMENTS - 1), 1);
    massif->first_ns = last_ns - massif->step_ns * (MOMENTS - 1);
}

/* The first moment at or after that time; MOMENTS if there is none. */
static int moment_from(const struct massif *massif, int64_t time_ns)
{
    if (time_ns <= massif->first_ns)
        return 0;
    uint64_t moment = ((uint64_t)time_ns - massif->first_ns - 1) / massif->step_ns + 1;
    return (int)MIN(moment, MOMENTS);
}

static int64_t moment_ns(const struct massif *massif, int moment)
{
    return massif->first_ns + moment * massif->step_ns;
}

/* Adds a block whose first moment that is. */
static void add_block(struct massif *massif, mp_blocks *blocks, int first)
{
    int end = moment_from(massif, mp_block_get(blocks, MP_ALLOCATION_END_NS));
    int64_t bytes = mp_block_amount(blocks).bytes;
    struct site_history *site = MP_BLOCK_SITE_SLOT(blocks, massif->sites, struct site_history);
    site->pool_id = blocks->account->pool_id;
    site->stack_id = blocks->account->stack_id;
    mp_add(&massif->bytes[first], bytes);
    mp_add(&massif->bytes[end], -bytes);
    mp_add(&site->bytes[first / MOMENTS_PER_TREE], bytes);
    mp_add(&site->bytes[end / MOMENTS_PER_TREE], -bytes);
}

/* Most blocks come and go between two moments. Asking for each moment's new ones skips their chunks. */
static void replay(struct massif *massif, GError **error)
{
    const mp_scope *scope = massif->export->scope;
    struct mp_filter filter = mp_filter_all();
    mp_filter_narrow(&filter, MP_ALLOCATION_END_NS, MAX(massif->first_ns, 0) + 1, MP_NEVER_NS);
    g_autoptr(mp_blocks) blocks = mp_blocks_begin(scope, &filter, error);
    int64_t unread_ns = 0;
    for (int moment = 0; moment < MOMENTS; moment++) {
        int64_t now_ns = moment_ns(massif, moment);
        if (now_ns < 0)
            continue;
        filter = mp_filter_all();
        mp_filter_live_at(&filter, now_ns);
        mp_filter_narrow(&filter, MP_ALLOCATION_ALLOC_NS, unread_ns, now_ns);
        unread_ns = now_ns;
        mp_add(&unread_ns, 1);
        for (mp_blocks_restart(blocks, &filter); mp_blocks_next(blocks);) {
            if (!blocks->account->tracked || scope->pool_ids)
                add_block(massif, blocks, moment);
        }
    }
}

static GArray *totals_for_tree(const struct massif *massif, int tree)
{
    GArray *totals = g_array_new(FALSE, FALSE, sizeof(struct mp_stack_total));
    for (guint i = 0; i < massif->sites->len; i++) {
        const struct site_history *site = &g_array_index(massif->sites, struct site_history, i);
        struct mp_stack_total total = {.pool_id = site->pool_id, .stack_id = site->stack_id};
        for (int earlier = 0; earlier <= tree; earlier++)
            mp_add(&total.value, site->bytes[earlier]);
        if (total.value > 0)
            g_array_append_val(totals, total);
    }
    return totals;
}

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
    if (!*frame->file)
        return g_strdup_printf("0x0: %s (in %s)", frame->function, frame->module_path);
    g_autofree char *file = g_path_get_basename(frame->file);
    return g_strdup_printf("0x0: %s (%s:%d)", frame->function, file, frame->line);
}

static void write_tree(const struct mp_export *export, const GArray *totals, GError **error)
{
    g_autoptr(mp_call_tree) tree =
        mp_call_tree_build(export->scope->stacks, totals, MP_TREE_CALL_SITES, 0, error);
    int depth = 0;
    for (const struct mp_call_node *node = tree ? mp_call_tree_root(tree) : NULL; node;
         node = mp_call_node_next(node, &depth)) {
        int children = 0;
        for (const struct mp_call_node *child = node->first_child; child; child = child->next_sibling)
            children++;
        g_autofree char *description = describe(node->frame);
        fprintf(export->out, "%*sn%d: %" G_GINT64_FORMAT " ", depth, "", children, node->value);
        write_text_line(export->out, description);
    }
}

/* `totals` is NULL for a snapshot without a tree. */
static void write_snapshot(struct massif *massif, int64_t time_ns, int64_t bytes, const char *kind,
                           const GArray *totals, GError **error)
{
    /* Whole milliseconds, as massif writes them, unless the moments would then run together. */
    int decimals = massif->step_ns < 1000000 ? 3 : 0;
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
    g_autoptr(GPtrArray) notices = mp_capture_notices(export->scope->db, error);
    g_autofree char *command = mp_sql_string(export->scope->db, error, "SELECT command FROM capture");
    g_autoptr(GString) description = g_string_new("desc: recorded by memprof");
    for (guint i = 0; i < notices->len; i++)
        g_string_append_printf(description, "; %s", (const char *)notices->pdata[i]);
    write_text_line(export->out, description->str);
    fputs("cmd: ", export->out);
    write_text_line(export->out, command);
    fputs("time_unit: ms\n", export->out);
}

void mp_export_massif(const struct mp_export *export, GError **error)
{
    g_autoptr(GArray) sites = g_array_new(FALSE, TRUE, sizeof(struct site_history));
    struct massif massif = {.export = export, .sites = sites};
    struct mp_peak peak;
    if (!mp_peak_find(export->scope, &peak, error))
        return;
    g_autoptr(GArray) at_peak = mp_peak_totals(export->scope, &peak, error);
    choose_moments(&massif, error);
    replay(&massif, error);
    write_header(export, error);
    int peak_moment = MIN(moment_from(&massif, peak.time_ns), MOMENTS - 1);
    int64_t bytes = 0;
    for (int moment = 0; moment < MOMENTS && !*error; moment++) {
        if (moment == peak_moment)
            write_snapshot(&massif, peak.time_ns, mp_totals_sum(at_peak), "peak", at_peak, error);
        mp_add(&bytes, massif.bytes[moment]);
        bool detailed = (moment + 1) % MOMENTS_PER_TREE == 0;
        g_autoptr(GArray) totals = detailed ? totals_for_tree(&massif, moment / MOMENTS_PER_TREE) : NULL;
        write_snapshot(&massif, moment_ns(&massif, moment), bytes, "detailed", totals, error);
    }
}
