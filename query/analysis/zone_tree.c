#include "query/analysis/zone_tree.h"

#include "query/analysis/block_cursor.h"
#include "query/analysis/ids.h"

enum { OCTAVES = 64, STEP_BITS = 5, STEPS = 1 << STEP_BITS, READABLE_NAMES = 50 };

struct branch {
    struct mp_zone_total total;
    int64_t thread_id;
    struct branch *parent;
    GSList *children;
    int64_t *buckets[OCTAVES]; /* STEPS counts each, as in zone_buckets */
    bool is_shown;
};

struct builder {
    const mp_scope *scope;
    GPtrArray *branches; /* parents first */
    GHashTable *by_node; /* zone_places.id to its branch */
    GSList *roots;
};

static struct branch *branch_of(const struct builder *builder, int64_t node_id)
{
    return g_hash_table_lookup(builder->by_node, GSIZE_TO_POINTER(node_id));
}

static void count_duration(struct branch *branch, int64_t ns, int64_t count)
{
    uint64_t value = MAX(ns, 0);
    guint octave = value < STEPS ? 0 : g_bit_storage(value) - STEP_BITS;
    if (!branch->buckets[octave])
        branch->buckets[octave] = g_new0(int64_t, STEPS);
    mp_add(&branch->buckets[octave][(octave ? value >> (octave - 1) : value) % STEPS], count);
}

static int64_t percentile(const struct branch *branch, int percent)
{
    int64_t rank = mp_percentile_rank(branch->total.timing.calls, percent), seen = 0;
    for (int octave = 0; octave < OCTAVES && rank < branch->total.timing.calls; octave++) {
        for (int64_t step = 0; branch->buckets[octave] && step < STEPS; step++) {
            mp_add(&seen, branch->buckets[octave][step]);
            if (seen < rank)
                continue;
            int64_t middle =
                octave ? (int64_t)((uint64_t)(2 * (STEPS + step) + 1) << (octave - 1) >> 1) : step;
            return CLAMP(middle, branch->total.timing.min_ns, branch->total.timing.max_ns);
        }
    }
    return branch->total.timing.max_ns;
}

static void add_calls(struct mp_zone_timing *sum, const struct mp_zone_timing *more)
{
    if (more->calls == 0)
        return;
    sum->min_ns = sum->calls == 0 ? more->min_ns : MIN(sum->min_ns, more->min_ns);
    sum->max_ns = MAX(sum->max_ns, more->max_ns);
    mp_add(&sum->calls, more->calls);
    mp_add(&sum->open_calls, more->open_calls);
    mp_add(&sum->total_ns, more->total_ns);
    mp_add(&sum->self_ns, more->self_ns);
    mp_add(&sum->suspended_ns, more->suspended_ns);
}

/*
 * Nodes merge if they are the same zone under one branch. Roots, which a filter may have cut off from their
 * parents, go by their whole path.
 */
static const void *merge_key(const struct branch *branch)
{
    const struct mp_zone_node_info *node = branch->total.node;
    return branch->parent ? (const void *)node->zone : node->label_path;
}

static guint hash_branch(gconstpointer key)
{
    const struct branch *branch = key;
    return (g_direct_hash(branch->parent) * 31 + g_direct_hash(merge_key(branch))) * 31 +
           (guint)branch->thread_id;
}

static gboolean same_branch(gconstpointer left, gconstpointer right)
{
    const struct branch *a = left, *b = right;
    return a->parent == b->parent && a->thread_id == b->thread_id && merge_key(a) == merge_key(b);
}

static struct branch *add_branch(struct builder *builder, const struct branch *wanted)
{
    struct branch *branch = g_memdup2(wanted, sizeof *wanted), *parent = branch->parent;
    branch->total.depth = parent ? parent->total.depth + 1 : 0;
    GSList **siblings = parent ? &parent->children : &builder->roots;
    *siblings = g_slist_prepend(*siblings, branch);
    g_ptr_array_add(builder->branches, branch);
    return branch;
}

static void merge_nodes(struct builder *builder, const mp_zone_tree *tree)
{
    const mp_scope *scope = builder->scope;
    g_autoptr(GHashTable) chosen_nodes = mp_id_set_new(scope->zone_node_ids);
    g_autoptr(GHashTable) chosen_threads = mp_id_set_new(scope->thread_ids);
    g_autoptr(GHashTable) merged = g_hash_table_new(hash_branch, same_branch);
    for (guint i = 0; i < tree->nodes->rows->len; i++) {
        const struct mp_zone_node_info *node = &g_array_index(tree->nodes->rows, struct mp_zone_node_info, i);
        if (!mp_id_set_has(chosen_nodes, node->id) || !mp_id_set_has(chosen_threads, node->thread_id))
            continue;
        struct branch wanted = {.total.node = node, .parent = branch_of(builder, node->parent_id)};
        if (tree->threads) {
            wanted.thread_id = node->thread_id;
            wanted.total.thread = mp_thread_with_id(tree->threads, node->thread_id);
        }
        struct branch *branch = g_hash_table_lookup(merged, &wanted);
        if (!branch)
            g_hash_table_add(merged, branch = add_branch(builder, &wanted));
        g_hash_table_insert(builder->by_node, GSIZE_TO_POINTER(node->id), branch);
        if (!mp_scope_has_window(scope))
            add_calls(&branch->total.timing, &node->timing);
    }
}

static void add_allocations(struct branch *branch, struct mp_amount allocated, int64_t live_bytes,
                            int64_t unfreed_bytes)
{
    if (!branch)
        return;
    mp_add(&branch->total.alloc_count, allocated.count);
    mp_add(&branch->total.alloc_bytes, allocated.bytes);
    mp_add(&branch->total.live_bytes, live_bytes);
    mp_add(&branch->total.unfreed_bytes, unfreed_bytes);
}

static void read_summaries(struct builder *builder, GError **error)
{
    sqlite3 *db = builder->scope->db;
    g_autoptr(mp_statement) bucket =
        mp_sql_prepare(db, error, "SELECT place_id, min_ns, count FROM zone_buckets");
    while (mp_sql_next(bucket, error)) {
        struct branch *branch = branch_of(builder, sqlite3_column_int64(bucket, 0));
        if (branch)
            count_duration(branch, sqlite3_column_int64(bucket, 1), sqlite3_column_int64(bucket, 2));
    }
    g_autoptr(GString) chosen = g_string_new(NULL);
    mp_where_sites(chosen, builder->scope);
    g_autoptr(mp_statement) made =
        chosen->len == 0
            ? mp_sql_prepare(
                  db, error,
                  "SELECT id, alloc_bytes, alloc_count, live_bytes, unfreed_bytes FROM zone_places")
            : mp_sql_prepare(db, error,
                             "SELECT place_id, a.total_bytes, a.total_count, a.live_bytes, a.unfreed_bytes"
                             " FROM accounts a"
                             " JOIN site_totals s ON s.id = a.site_id WHERE place_id NOT NULL%s",
                             chosen->str);
    while (mp_sql_next(made, error))
        add_allocations(branch_of(builder, sqlite3_column_int64(made, 0)),
                        (struct mp_amount){sqlite3_column_int64(made, 1), sqlite3_column_int64(made, 2)},
                        sqlite3_column_int64(made, 3), sqlite3_column_int64(made, 4));
}

static void scan_zones(struct builder *builder, GError **error)
{
    struct mp_filter filter = mp_filter_window(builder->scope, MP_ZONE_START_NS);
    struct mp_scan *scan = mp_scan_zones(mp_capture_events(builder->scope->capture), &filter);
    for (struct mp_selection found; mp_scan_next(scan, &found);) {
        const uint64_t *node_ids = mp_scan_column(scan, MP_ZONE_NODE_ID);
        const uint64_t *durations = mp_scan_column(scan, MP_ZONE_DURATION_NS);
        const uint64_t *self_times = mp_scan_column(scan, MP_ZONE_SELF_NS);
        const uint64_t *suspended_times = mp_scan_column(scan, MP_ZONE_SUSPENDED_NS);
        const uint64_t *flags = mp_scan_column(scan, MP_ZONE_FLAGS);
        for (uint32_t i = 0; i < found.count; i++) {
            uint32_t row = found.rows[i];
            struct branch *branch = branch_of(builder, (int64_t)node_ids[row]);
            if (!branch)
                continue;
            int64_t ns = (int64_t)durations[row];
            count_duration(branch, ns, 1);
            add_calls(&branch->total.timing,
                      &(struct mp_zone_timing){.calls = 1,
                                               .open_calls = (flags[row] & MP_ZONE_OPEN) != 0,
                                               .total_ns = ns,
                                               .self_ns = (int64_t)self_times[row],
                                               .min_ns = ns,
                                               .max_ns = ns,
                                               .suspended_ns = (int64_t)suspended_times[row]});
        }
    }
    mp_scan_finish(scan, *error ? NULL : error);
}

static void scan_allocations(struct builder *builder, GError **error)
{
    struct mp_filter filter = mp_filter_window(builder->scope, MP_ALLOCATION_ALLOC_NS);
    g_autoptr(mp_block_cursor) blocks = mp_block_cursor_begin(builder->scope, &filter, error);
    while (mp_block_cursor_next(blocks)) {
        struct mp_amount amount = mp_block_amount(blocks);
        int64_t unfreed_bytes = mp_block_get(blocks, MP_ALLOCATION_FREE_NS) == INT64_MAX ? amount.bytes : 0;
        int64_t live_bytes = unfreed_bytes && mp_block_is_live(blocks) ? unfreed_bytes : 0;
        add_allocations(branch_of(builder, blocks->account->zone_node_id), amount, live_bytes, unfreed_bytes);
    }
}

static int by_thread_then_time(const void *left, const void *right)
{
    const struct branch *a = left, *b = right;
    if (a->thread_id != b->thread_id)
        return MP_COMPARE(a->thread_id, b->thread_id);
    return a->total.timing.total_ns != b->total.timing.total_ns
               ? MP_COMPARE(b->total.timing.total_ns, a->total.timing.total_ns)
               : MP_COMPARE(a->total.node->id, b->total.node->id);
}

/* A zone with nothing in the window, or whose calls have all been renamed, stays only to hold those inside
 * it. */
static void mark_shown(const struct builder *builder)
{
    for (guint i = builder->branches->len; i-- > 0;) {
        struct branch *branch = builder->branches->pdata[i];
        branch->is_shown |= branch->total.timing.calls > 0 || branch->total.alloc_count > 0 ||
                            (!mp_scope_has_window(builder->scope) && !branch->total.node->has_renamed_calls);
        if (branch->parent)
            branch->parent->is_shown |= branch->is_shown;
    }
}

/* `roots` is sorted. */
static void share_among_roots(const GSList *roots)
{
    while (roots) {
        int64_t thread_id = ((struct branch *)roots->data)->thread_id, total_ns = 0;
        const GSList *end = roots;
        for (; end && ((struct branch *)end->data)->thread_id == thread_id; end = end->next)
            mp_add(&total_ns, ((struct branch *)end->data)->total.timing.total_ns);
        for (; roots != end; roots = roots->next) {
            struct mp_zone_total *root = &((struct branch *)roots->data)->total;
            root->parent_share = mp_share(root->timing.total_ns, total_ns);
        }
    }
}

static void free_branch(void *element)
{
    struct branch *branch = element;
    for (int octave = 0; octave < OCTAVES; octave++)
        g_free(branch->buckets[octave]);
    g_free(branch);
}

/* Uses up the lists of roots and children. */
static GArray *flatten(struct builder *builder)
{
    GArray *rows = g_array_new(FALSE, FALSE, sizeof(struct mp_zone_total));
    GSList *pending = g_slist_sort(builder->roots, by_thread_then_time);
    share_among_roots(pending);
    while (pending) {
        struct branch *branch = pending->data;
        pending = g_slist_concat(g_slist_sort(branch->children, by_thread_then_time),
                                 g_slist_delete_link(pending, pending));
        if (branch->parent)
            branch->total.parent_share =
                mp_share(branch->total.timing.total_ns, branch->parent->total.timing.total_ns);
        branch->total.p50_ns = percentile(branch, 50);
        branch->total.p90_ns = percentile(branch, 90);
        branch->total.p99_ns = percentile(branch, 99);
        if (branch->is_shown)
            g_array_append_val(rows, branch->total);
    }
    return rows;
}

mp_zone_tree *mp_zone_tree_build(const mp_scope *scope, unsigned options, GError **error)
{
    g_autoptr(mp_zone_tree) tree = g_new0(mp_zone_tree, 1);
    tree->nodes = mp_zone_nodes_read(scope->db, error);
    if (options & (MP_ZONES_MERGE_NAMES | MP_ZONES_MERGE_MANY_NAMES))
        mp_zone_nodes_merge_names(tree->nodes, options & MP_ZONES_MERGE_NAMES ? 0 : READABLE_NAMES);
    if (options & MP_ZONES_PER_THREAD)
        tree->threads = mp_threads_read(scope->db, scope->thread_ids, error);
    g_autoptr(GPtrArray) branches = g_ptr_array_new_with_free_func(free_branch);
    g_autoptr(GHashTable) by_node = g_hash_table_new(NULL, NULL);
    struct builder builder = {.scope = scope, .branches = branches, .by_node = by_node};
    merge_nodes(&builder, tree);
    if (!mp_scope_has_window(scope)) {
        read_summaries(&builder, error);
    } else if (branches->len > 0) {
        scan_zones(&builder, error);
        scan_allocations(&builder, error);
    }
    mark_shown(&builder);
    tree->rows = flatten(&builder);
    return *error ? NULL : g_steal_pointer(&tree);
}

void mp_zone_tree_free(mp_zone_tree *tree)
{
    g_array_unref(tree->rows);
    g_clear_pointer(&tree->threads, g_array_unref);
    mp_zone_nodes_free(tree->nodes);
    g_free(tree);
}
