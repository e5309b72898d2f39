#include "query/analysis/root_paths.h"

#include <string.h>

#include "query/analysis/capture_facts.h"
#include "query/analysis/path_tree.h"
#include "query/analysis/snapshot_blocks.h"
#include "query/text/error.h"

struct path_sum {
    uint32_t node;
    uint32_t first_visit; /* so of the shortest path */
    struct mp_amount amount, shared;
};

/* So that a process without such blocks costs no search. */
static bool may_have(const mp_scope *scope, const struct mp_snapshot_info *snapshot,
                     struct mp_wanted_block wanted, GError **error)
{
    if (!mp_wants_one_block(wanted)) {
        mp_scope of_any_time = mp_scope_of_summary(scope);
        of_any_time.suppression_files = NULL;
        g_autoptr(GArray) parts = mp_snapshot_holdings(&of_any_time, snapshot, error);
        return parts->len > 0;
    }
    return wanted.allocation_id <= snapshot->last_allocation_id;
}

static bool *choose_blocks(const mp_scope *scope, const struct mp_snapshot_info *snapshot,
                           const mp_stored_graph *graph, struct mp_wanted_block wanted, GError **error)
{
    bool *chosen = mp_graph_choose(scope, snapshot, graph, error);
    int64_t at_address = wanted.address ? mp_graph_block_at(graph, wanted.address) : -1;
    for (uint32_t block = 0; mp_wants_one_block(wanted) && block < graph->block_count; block++)
        chosen[block] &=
            wanted.address ? block == at_address : graph->ids[block] == (uint64_t)wanted.allocation_id;
    return chosen;
}

static void add_visit(mp_root_paths *paths, GArray *sums, mp_path_tree *tree, const mp_root_search *search,
                      uint32_t number, struct mp_amount amount)
{
    const struct mp_block_visit *visit = &search->visits[number];
    bool is_last = search->last_visits[visit->block] == number;
    if (!is_last && visit->root == MP_NO_ROOT)
        return; /* it ends a cycle */
    struct mp_amount shared = visit->older || !is_last ? amount : (struct mp_amount){0, 0};
    if (is_last) {
        mp_amount_add(&paths->amount, amount);
        mp_amount_add(&paths->shared, shared);
    }
    uint32_t node = mp_path_tree_add(tree, number);
    struct path_sum *sum = &MP_SLOT(sums, struct path_sum, node);
    if (!sum->node)
        *sum = (struct path_sum){.node = node, .first_visit = number};
    mp_amount_add(&sum->amount, amount);
    mp_amount_add(&sum->shared, shared);
}

static int largest_sum_first(const void *left, const void *right)
{
    const struct path_sum *a = left, *b = right;
    int order = MP_COMPARE(a->node == 0, b->node == 0);
    order = order ? order : MP_COMPARE(b->amount.bytes, a->amount.bytes);
    return order ? order : MP_COMPARE(a->first_visit, b->first_visit);
}

static void clear_path(void *data)
{
    struct mp_root_path *path = data;
    g_array_unref(path->chain.links);
    g_free(path->chain.text);
    g_clear_pointer(&path->cycle.links, g_array_unref);
    g_free(path->cycle.text);
}

/* Visits come in no order of address. gcc drops a call that only prefetches, unless it is inlined. */
__attribute__((always_inline)) static inline void
fetch_ahead(const mp_stored_graph *graph, const mp_root_search *search, const bool *chosen, uint32_t number)
{
    if (search->visit_count - number <= 2 * MP_VISITS_AHEAD)
        return;
    __builtin_prefetch(&chosen[search->visits[number + 2 * MP_VISITS_AHEAD].block]);
    const struct mp_block_visit *visit = &search->visits[number + MP_VISITS_AHEAD];
    if (!chosen[visit->block])
        return;
    __builtin_prefetch(&search->last_visits[visit->block]);
    __builtin_prefetch(&graph->sizes[visit->block]);
    __builtin_prefetch(&graph->type_ids[visit->block]);
    __builtin_prefetch(&graph->account_ids[visit->block]);
    __builtin_prefetch(&graph->labels[visit->edge]);
    __builtin_prefetch(&graph->offsets[visit->edge]);
}

static void add_paths(mp_root_paths *paths, const mp_scope *scope, const struct mp_snapshot_info *snapshot,
                      const mp_stored_graph *graph, const mp_root_search *search, const bool *chosen,
                      int64_t limit, GError **error)
{
    int64_t sample_bytes = mp_capture_facts_read(scope->db, error).sample_bytes;
    g_autoptr(mp_path_tree) tree =
        mp_path_tree_new(scope->db, snapshot->id, graph, search, paths->text, error);
    g_autoptr(GArray) sums = g_array_new(FALSE, TRUE, sizeof(struct path_sum));
    for (uint32_t visit = 1; visit < search->visit_count; visit++) {
        fetch_ahead(graph, search, chosen, visit);
        uint32_t block = search->visits[visit].block;
        if (chosen[block])
            add_visit(paths, sums, tree, search, visit, mp_graph_amount(graph, block, sample_bytes));
    }
    g_array_sort(sums, largest_sum_first);
    for (guint i = 0; i < sums->len && g_array_index(sums, struct path_sum, i).node; i++) {
        if (paths->path_count++ >= limit)
            continue;
        const struct path_sum *sum = &g_array_index(sums, struct path_sum, i);
        uint32_t example = search->visits[sum->first_visit].block;
        struct mp_root_path path = {.amount = sum->amount,
                                    .shared = sum->shared,
                                    .example_id = (int64_t)graph->ids[example],
                                    .example_address = graph->addresses[example]};
        mp_path_tree_describe(tree, sum->node, &path);
        g_array_append_val(paths->paths, path);
    }
}

static void *search_graph(void *graph)
{
    return mp_root_search_run(graph);
}

mp_root_paths *mp_root_paths_find(const mp_scope *scope, const struct mp_snapshot_info *snapshot,
                                  struct mp_wanted_block wanted, int64_t limit, GError **error)
{
    g_autoptr(mp_root_paths) paths = g_new0(mp_root_paths, 1);
    paths->paths = g_array_new(FALSE, FALSE, sizeof(struct mp_root_path));
    g_array_set_clear_func(paths->paths, clear_path);
    paths->text = g_string_chunk_new(1 << 12);
    unsigned searched = MP_GRAPH_BIT(SIZE) | MP_GRAPH_BIT(VERDICT) | MP_GRAPH_BIT(EDGE_COUNT) |
                        MP_GRAPH_BIT(TARGET) | MP_GRAPH_BIT(LABEL);
    g_autoptr(mp_stored_graph) graph = g_new0(mp_stored_graph, 1);
    if (!may_have(scope, snapshot, wanted, error) ||
        !mp_snapshot_graph_add(graph, scope, snapshot, searched, error))
        return *error ? NULL : g_steal_pointer(&paths);
    /* The search takes about as long as reading the rest and choosing. */
    GThread *searcher = g_thread_try_new("search", search_graph, graph, NULL);
    g_autofree bool *chosen =
        mp_snapshot_graph_add(graph, scope, snapshot, MP_GRAPH_HOLDINGS | MP_GRAPH_BIT(OFFSET), error)
            ? choose_blocks(scope, snapshot, graph, wanted, error)
            : NULL;
    g_autoptr(mp_root_search) search = searcher ? g_thread_join(searcher) : search_graph(graph);
    if (chosen && memchr(chosen, true, graph->block_count))
        add_paths(paths, scope, snapshot, graph, search, chosen, limit, error);
    return *error ? NULL : g_steal_pointer(&paths);
}

void mp_root_paths_free(mp_root_paths *paths)
{
    g_array_unref(paths->paths);
    g_string_chunk_free(paths->text);
    g_free(paths);
}

static char *describe_allocation(const mp_scope *scope, const mp_snapshot_choice *choice, int64_t id,
                                 GError **error)
{
    g_autoptr(mp_statement) row = mp_sql_prepare(
        scope->db, error,
        "SELECT alloc_ns, free_ns, tracked, process_id, pid FROM allocations WHERE id = %lld", (long long)id);
    if (!mp_sql_next(row, error))
        return g_strdup("is not in the capture");
    if (sqlite3_column_int(row, 2))
        return g_strdup("is a block of the program's own allocator: ask with its --address, for the heap "
                        "block around it");
    for (guint i = 0; i < choice->pairs->len; i++) {
        const struct mp_snapshot_info *snapshot = mp_snapshot_pair_at(choice, i)->now;
        if (snapshot->process_id != sqlite3_column_int64(row, 3))
            continue;
        bool is_later = id > snapshot->last_allocation_id;
        if (!is_later &&
            (sqlite3_column_type(row, 1) == SQLITE_NULL || sqlite3_column_int64(row, 1) > snapshot->time_ns))
            return g_strdup("is not among the blocks that were chosen");
        return g_strdup_printf("was %s at %s, %s snapshot '%s'", is_later ? "made" : "freed",
                               mp_duration(sqlite3_column_int64(row, !is_later)).text,
                               is_later ? "after" : "before", snapshot->name);
    }
    return g_strdup_printf("belongs to pid %lld, which has no such snapshot", sqlite3_column_int64(row, 4));
}

void mp_fail_for_missing_block(const mp_scope *scope, const mp_snapshot_choice *choice,
                               struct mp_wanted_block wanted, GError **error)
{
    g_autofree char *words = wanted.address ? mp_snapshot_choice_describe(choice)
                                            : describe_allocation(scope, choice, wanted.allocation_id, error);
    if (wanted.address)
        mp_fail(error, "no %sblock had the address 0x%" G_GINT64_MODIFIER "x in %s",
                mp_scope_narrows_snapshots(scope, error) ? "chosen " : "", wanted.address, words);
    else
        mp_fail(error, "allocation %" G_GINT64_FORMAT " %s", wanted.allocation_id, words);
}
