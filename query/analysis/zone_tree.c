#include "query/analysis/zone_tree.h"

#include "query/analysis/blocks.h"

enum { OCTAVES = 64, STEP_BITS = 5, STEPS = 1 << STEP_BITS };

struct branch {
    struct mp_zone_node node;
    int64_t thread_id;
    struct branch *parent;
    GSList *children;
    int64_t *buckets[OCTAVES]; /* STEPS counts each, as in zone_buckets */
    bool is_shown;
};

struct builder {
    const mp_scope *scope;
    GPtrArray *branches;  /* parents first */
    GHashTable *by_place; /* zone_places.id to its branch */
    GSList *roots;
};

static struct branch *branch_of(const struct builder *builder, int64_t place_id)
{
    return g_hash_table_lookup(builder->by_place, GSIZE_TO_POINTER(place_id));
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
    int64_t rank = mp_percentile_rank(branch->node.calls, percent), seen = 0;
    for (int octave = 0; octave < OCTAVES && rank < branch->node.calls; octave++) {
        for (int64_t step = 0; branch->buckets[octave] && step < STEPS; step++) {
            mp_add(&seen, branch->buckets[octave][step]);
            if (seen < rank)
                continue;
            int64_t middle =
                octave ? (int64_t)((uint64_t)(2 * (STEPS + step) + 1) << (octave - 1) >> 1) : step;
            return CLAMP(middle, branch->node.min_ns, branch->node.max_ns);
        }
    }
    return branch->node.max_ns;
}

static void add_calls(struct mp_zone_node *node, const struct mp_zone_node *more)
{
    if (more->calls == 0)
        return;
    node->min_ns = node->calls == 0 ? more->min_ns : MIN(node->min_ns, more->min_ns);
    node->max_ns = MAX(node->max_ns, more->max_ns);
    mp_add(&node->calls, more->calls);
    mp_add(&node->open_calls, more->open_calls);
    mp_add(&node->total_ns, more->total_ns);
    mp_add(&node->self_ns, more->self_ns);
}

static struct branch *add_branch(struct builder *builder, struct branch *parent, mp_statement *place,
                                 int64_t thread_id)
{
    struct branch *branch = g_new0(struct branch, 1);
    branch->parent = parent;
    branch->thread_id = thread_id;
    branch->node = (struct mp_zone_node){
        .place_id = sqlite3_column_int64(place, 0),
        .name = g_strdup(mp_sql_text(place, 3)),
        .path = g_strdup(mp_sql_text(place, 4)),
        .thread = thread_id ? sqlite3_column_int64(place, 5) : 0,
        .thread_name = thread_id ? g_strdup((const char *)sqlite3_column_text(place, 6)) : NULL,
        .depth = parent ? parent->node.depth + 1 : 0,
    };
    GSList **siblings = parent ? &parent->children : &builder->roots;
    *siblings = g_slist_prepend(*siblings, branch);
    g_ptr_array_add(builder->branches, branch);
    return branch;
}

static void read_places(struct builder *builder, bool per_thread, GError **error)
{
    const mp_scope *scope = builder->scope;
    g_autoptr(GString) chosen = g_string_new(NULL);
    mp_where_in(chosen, "z.id", scope->place_ids);
    mp_where_in(chosen, "z.thread_id", scope->thread_ids);
    g_autoptr(mp_statement) place =
        mp_sql_prepare(scope->db, error,
                       "SELECT z.id, parent_id, thread_id, z.name, path, t.thread, t.name,"
                       " calls, open_calls, total_ns, self_ns, min_ns, max_ns FROM zone_places z"
                       " LEFT JOIN threads t ON t.id = thread_id WHERE 1%s ORDER BY depth, z.id",
                       chosen->str);
    g_autoptr(GHashTable) by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    while (mp_sql_next(place, error)) {
        struct branch *parent = branch_of(builder, sqlite3_column_int64(place, 1));
        int64_t thread_id = per_thread ? sqlite3_column_int64(place, 2) : 0;
        char *key = g_strdup_printf("%p %" G_GINT64_FORMAT " %s", (void *)parent, thread_id,
                                    mp_sql_text(place, parent ? 3 : 4));
        struct branch *branch = g_hash_table_lookup(by_key, key);
        if (!branch)
            branch = add_branch(builder, parent, place, thread_id);
        g_hash_table_insert(by_key, key, branch);
        g_hash_table_insert(builder->by_place, GSIZE_TO_POINTER(sqlite3_column_int64(place, 0)), branch);
        if (!mp_scope_has_window(scope))
            add_calls(&branch->node, &(struct mp_zone_node){.calls = sqlite3_column_int64(place, 7),
                                                            .open_calls = sqlite3_column_int64(place, 8),
                                                            .total_ns = sqlite3_column_int64(place, 9),
                                                            .self_ns = sqlite3_column_int64(place, 10),
                                                            .min_ns = sqlite3_column_int64(place, 11),
                                                            .max_ns = sqlite3_column_int64(place, 12)});
    }
}

static void add_allocations(struct branch *branch, struct mp_amount allocated, int64_t live_bytes)
{
    if (!branch)
        return;
    mp_add(&branch->node.alloc_count, allocated.count);
    mp_add(&branch->node.alloc_bytes, allocated.bytes);
    mp_add(&branch->node.live_bytes, live_bytes);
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
            ? mp_sql_prepare(db, error, "SELECT id, alloc_bytes, alloc_count, live_bytes FROM zone_places")
            : mp_sql_prepare(db, error,
                             "SELECT place_id, a.total_bytes, a.total_count, a.live_bytes FROM accounts a"
                             " JOIN site_totals s ON s.id = a.site_id WHERE place_id NOT NULL%s",
                             chosen->str);
    while (mp_sql_next(made, error))
        add_allocations(branch_of(builder, sqlite3_column_int64(made, 0)),
                        (struct mp_amount){sqlite3_column_int64(made, 1), sqlite3_column_int64(made, 2)},
                        sqlite3_column_int64(made, 3));
}

static void scan_zones(struct builder *builder, GError **error)
{
    struct mp_filter filter = mp_filter_window(builder->scope, MP_ZONE_START_NS);
    struct mp_scan *scan = mp_scan_zones(mp_capture_events(builder->scope->capture), &filter);
    for (struct mp_selection found; mp_scan_next(scan, &found);) {
        const uint64_t *places = mp_scan_column(scan, MP_ZONE_PLACE_ID);
        const uint64_t *durations = mp_scan_column(scan, MP_ZONE_DURATION_NS);
        const uint64_t *self_times = mp_scan_column(scan, MP_ZONE_SELF_NS);
        const uint64_t *flags = mp_scan_column(scan, MP_ZONE_FLAGS);
        for (uint32_t i = 0; i < found.count; i++) {
            uint32_t row = found.rows[i];
            struct branch *branch = branch_of(builder, (int64_t)places[row]);
            if (!branch)
                continue;
            int64_t ns = (int64_t)durations[row];
            count_duration(branch, ns, 1);
            add_calls(&branch->node, &(struct mp_zone_node){.calls = 1,
                                                            .open_calls = (flags[row] & MP_ZONE_OPEN) != 0,
                                                            .total_ns = ns,
                                                            .self_ns = (int64_t)self_times[row],
                                                            .min_ns = ns,
                                                            .max_ns = ns});
        }
    }
    mp_scan_finish(scan, *error ? NULL : error);
}

static void scan_allocations(struct builder *builder, GError **error)
{
    struct mp_filter filter = mp_filter_window(builder->scope, MP_ALLOCATION_ALLOC_NS);
    g_autoptr(mp_blocks) blocks = mp_blocks_begin(builder->scope, &filter, error);
    while (mp_blocks_next(blocks)) {
        struct mp_amount amount = mp_block_amount(blocks);
        bool is_live = mp_block_get(blocks, MP_ALLOCATION_FREE_NS) == INT64_MAX;
        add_allocations(branch_of(builder, blocks->account->place_id), amount, is_live ? amount.bytes : 0);
    }
}

static int by_thread_then_time(const void *left, const void *right)
{
    const struct branch *a = left, *b = right;
    if (a->thread_id != b->thread_id)
        return MP_COMPARE(a->thread_id, b->thread_id);
    return a->node.total_ns != b->node.total_ns ? MP_COMPARE(b->node.total_ns, a->node.total_ns)
                                                : MP_COMPARE(a->node.place_id, b->node.place_id);
}

/* A zone with nothing in the window stays only to hold those inside it. */
static void mark_shown(const struct builder *builder)
{
    for (guint i = builder->branches->len; i-- > 0;) {
        struct branch *branch = builder->branches->pdata[i];
        branch->is_shown |=
            branch->node.calls > 0 || branch->node.alloc_count > 0 || !mp_scope_has_window(builder->scope);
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
            mp_add(&total_ns, ((struct branch *)end->data)->node.total_ns);
        for (; roots != end; roots = roots->next) {
            struct mp_zone_node *node = &((struct branch *)roots->data)->node;
            node->parent_share = mp_share(node->total_ns, total_ns);
        }
    }
}

static void clear_node(void *element)
{
    struct mp_zone_node *node = element;
    g_free(node->name);
    g_free(node->path);
    g_free(node->thread_name);
}

static void free_branch(void *element)
{
    struct branch *branch = element;
    if (!branch->is_shown)
        clear_node(&branch->node);
    for (int octave = 0; octave < OCTAVES; octave++)
        g_free(branch->buckets[octave]);
    g_free(branch);
}

/* Uses up the lists of roots and children. The strings of shown nodes move to the result. */
static GArray *flatten(struct builder *builder)
{
    GArray *nodes = g_array_new(FALSE, FALSE, sizeof(struct mp_zone_node));
    g_array_set_clear_func(nodes, clear_node);
    GSList *pending = g_slist_sort(builder->roots, by_thread_then_time);
    share_among_roots(pending);
    while (pending) {
        struct branch *branch = pending->data;
        pending = g_slist_concat(g_slist_sort(branch->children, by_thread_then_time),
                                 g_slist_delete_link(pending, pending));
        if (branch->parent)
            branch->node.parent_share = mp_share(branch->node.total_ns, branch->parent->node.total_ns);
        branch->node.p50_ns = percentile(branch, 50);
        branch->node.p90_ns = percentile(branch, 90);
        branch->node.p99_ns = percentile(branch, 99);
        if (branch->is_shown)
            g_array_append_val(nodes, branch->node);
    }
    return nodes;
}

static GArray *build(const mp_scope *scope, bool per_thread, bool with_allocations, GError **error)
{
    g_autoptr(GPtrArray) branches = g_ptr_array_new_with_free_func(free_branch);
    g_autoptr(GHashTable) by_place = g_hash_table_new(NULL, NULL);
    struct builder builder = {.scope = scope, .branches = branches, .by_place = by_place};
    read_places(&builder, per_thread, error);
    if (!mp_scope_has_window(scope)) {
        read_summaries(&builder, error);
    } else if (branches->len > 0) {
        scan_zones(&builder, error);
        if (with_allocations)
            scan_allocations(&builder, error);
    }
    mark_shown(&builder);
    g_autoptr(GArray) nodes = flatten(&builder);
    return *error ? NULL : g_steal_pointer(&nodes);
}

GArray *mp_zone_tree(const mp_scope *scope, bool per_thread, GError **error)
{
    return build(scope, per_thread, true, error);
}

GArray *mp_zone_times(const mp_scope *scope, GError **error)
{
    return build(scope, false, false, error);
}
