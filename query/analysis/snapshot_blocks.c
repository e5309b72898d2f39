#include "query/analysis/snapshot_blocks.h"

#include <string.h>

#include "query/analysis/capture_facts.h"
#include "query/analysis/suppressed_blocks.h"
#include "query/text/error.h"

bool mp_snapshots_need_events(const mp_scope *scope, GError **error)
{
    /* An account has its zone, and a zone its thread. */
    return mp_scope_has_window(scope) ||
           (scope->thread_ids && !scope->zone_node_ids && !mp_scope_chooses_whole_processes(scope, error));
}

static bool narrows_holdings(const mp_scope *scope)
{
    return scope->pool_ids || scope->functions || scope->zone_node_ids || scope->holder_condition ||
           scope->type_condition || scope->listed_stack_ids;
}

bool mp_scope_narrows_snapshots(const mp_scope *scope, GError **error)
{
    return narrows_holdings(scope) || scope->suppression_files || mp_snapshots_need_events(scope, error);
}

static void where_holders(GString *sql, const mp_scope *scope, const struct mp_snapshot_info *snapshot)
{
    if (scope->holder_condition)
        mp_sql_append(sql,
                      " AND holder_id IN (SELECT held.id FROM (SELECT id, last_id FROM holder_nodes"
                      " WHERE snapshot_id = %lld AND (%s)) holder CROSS JOIN holder_nodes held"
                      " ON held.snapshot_id = %lld AND held.id BETWEEN holder.id AND holder.last_id)",
                      (long long)snapshot->id, scope->holder_condition, (long long)snapshot->id);
    if (scope->type_condition)
        mp_sql_append(sql, " AND +type_id IN (SELECT id FROM type_totals WHERE snapshot_id = %lld AND (%s))",
                      (long long)snapshot->id, scope->type_condition);
}

/* Threads, the window and suppressions play no part. */
static GArray *read_summary(const mp_scope *scope, const struct mp_snapshot_info *snapshot, bool by_verdict,
                            GError **error)
{
    GArray *parts = g_array_new(FALSE, FALSE, sizeof(struct mp_block_part));
    g_autoptr(GString) chosen = g_string_new(NULL);
    mp_where_sites(chosen, scope);
    mp_where_in(chosen, "place_id", scope->zone_node_ids);
    if (!by_verdict && mp_snapshot_require_holders(snapshot, error))
        where_holders(chosen, scope, snapshot);
    g_autoptr(mp_statement) row = mp_sql_prepare(
        scope->db, error,
        "SELECT account_id, %s, pool_id, stack_id, callers_id, tracked, bytes, blocks FROM %s"
        " CROSS JOIN accounts a ON a.id = account_id CROSS JOIN site_totals s ON s.id = site_id"
        " WHERE snapshot_id = %lld%s",
        by_verdict ? "kind, group_id" : "holder_id, type_id",
        by_verdict ? "snapshot_totals" : "holder_accounts", (long long)snapshot->id, chosen->str);
    while (mp_sql_next(row, error)) {
        struct mp_block_part part = {
            .account_id = sqlite3_column_int64(row, 0),
            .holder_id = by_verdict ? mp_leak_kind_named(mp_sql_text(row, 1)) : sqlite3_column_int64(row, 1),
            .type_id = sqlite3_column_int64(row, 2),
            .total = {.pool_id = sqlite3_column_int64(row, 3),
                      .stack_id = sqlite3_column_int64(row, 4),
                      .callers_id = sqlite3_column_int64(row, 5),
                      .tracked = sqlite3_column_int(row, 6)},
        };
        mp_part_add(&part, (struct mp_amount){sqlite3_column_int64(row, 7), sqlite3_column_int64(row, 8)});
        g_array_append_val(parts, part);
    }
    return parts;
}

bool mp_snapshot_graph_add(mp_stored_graph *graph, const mp_scope *scope,
                           const struct mp_snapshot_info *snapshot, unsigned columns, GError **error)
{
    if (!*error && mp_stored_graph_add(graph, scope->db, snapshot->id, columns, error))
        return true;
    mp_fail(error,
            "the single blocks and pointers of snapshot '%s' were dropped for --keep or --max-size; "
            "`holders`, `types` and `leaks` still answer, also with --function, but not for threads or "
            "windows",
            snapshot->name);
    return false;
}

static mp_stored_graph *read_graph(const mp_scope *scope, const struct mp_snapshot_info *snapshot,
                                   unsigned columns, GError **error)
{
    g_autoptr(mp_stored_graph) graph = g_new0(mp_stored_graph, 1);
    return mp_snapshot_graph_add(graph, scope, snapshot, columns, error) ? g_steal_pointer(&graph) : NULL;
}

int64_t mp_graph_block_at(const mp_stored_graph *graph, uint64_t address)
{
    uint32_t low = 0, high = graph->block_count;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (graph->addresses[middle] <= address)
            low = middle + 1;
        else
            high = middle;
    }
    bool is_inside = low > 0 && address - graph->addresses[low - 1] < MAX(graph->sizes[low - 1], 1);
    return is_inside ? (int64_t)low - 1 : -1;
}

struct mp_amount mp_graph_amount(const mp_stored_graph *graph, uint32_t block, int64_t sample_bytes)
{
    if (sample_bytes <= 0)
        return (struct mp_amount){(int64_t)graph->sizes[block], 1};
    struct mp_estimate estimate = mp_estimate_block(sample_bytes, graph->ids[block], graph->sizes[block]);
    return (struct mp_amount){(int64_t)estimate.bytes, (int64_t)estimate.count};
}

static bool is_same_block(const mp_stored_graph *graph, int64_t block, mp_block_cursor *blocks)
{
    return block >= 0 && graph->ids[block] == (uint64_t)mp_block_get(blocks, MP_ALLOCATION_ID);
}

struct mp_block_verdict mp_graph_judge(const mp_stored_graph *graph, mp_block_cursor *blocks)
{
    int64_t block = mp_graph_block_at(graph, mp_block_get(blocks, MP_ALLOCATION_ADDRESS));
    if (is_same_block(graph, block, blocks))
        return mp_graph_verdict(graph, block);
    if (!blocks->account->tracked)
        return (struct mp_block_verdict){MP_LEAK_UNKNOWN, 0};
    /* A tracked block shares the fate of the heap block that it lies in. */
    struct mp_block_verdict outer =
        block < 0 ? (struct mp_block_verdict){MP_LEAK_REACHABLE, 0} : mp_graph_verdict(graph, block);
    outer.kind = outer.kind <= MP_LEAK_INDIRECT ? MP_LEAK_CONTAINED : outer.kind;
    return outer;
}

static mp_block_cursor *begin_live_blocks(const mp_scope *scope, const struct mp_snapshot_info *snapshot,
                                          GError **error)
{
    struct mp_filter filter = mp_filter_window(scope, MP_ALLOCATION_ALLOC_NS);
    filter.as_of_ns = snapshot->time_ns;
    mp_filter_narrow(&filter, MP_ALLOCATION_ID, 0, snapshot->last_allocation_id);
    mp_filter_narrow(&filter, MP_ALLOCATION_FREE_NS, snapshot->time_ns, MP_NEVER_NS);
    mp_filter_narrow(&filter, MP_ALLOCATION_PROCESS_ID, snapshot->process_id, snapshot->process_id);
    return mp_block_cursor_begin(scope, &filter, error);
}

GArray *mp_snapshot_verdicts(const mp_scope *scope, const struct mp_snapshot_info *snapshot, GError **error)
{
    if (!mp_snapshots_need_events(scope, error))
        return read_summary(scope, snapshot, true, error);
    g_autoptr(mp_stored_graph) graph = read_graph(scope, snapshot, MP_GRAPH_BLOCKS, error);
    g_autoptr(mp_block_cursor) blocks = begin_live_blocks(scope, snapshot, error);
    mp_part_sums *sums = mp_part_sums_new();
    while (graph && mp_block_cursor_next(blocks)) {
        struct mp_block_verdict verdict = mp_graph_judge(graph, blocks);
        mp_part_sums_add_block(sums, scope, blocks, verdict.kind, verdict.group_id, error);
    }
    GArray *parts = g_array_new(FALSE, FALSE, sizeof(struct mp_block_part));
    mp_part_sums_end(sums, parts);
    return parts;
}

/* The chosen rows of the summary tier, each with no amount yet. Any other part has no pool. */
static mp_part_sums *begin_holdings(const mp_scope *scope, const struct mp_snapshot_info *snapshot,
                                    GError **error)
{
    mp_part_sums *sums = mp_part_sums_new();
    g_autoptr(GArray) parts = read_summary(scope, snapshot, false, error);
    for (guint i = 0; i < parts->len; i++) {
        struct mp_block_part *part = &g_array_index(parts, struct mp_block_part, i);
        part->total.value = part->total.bytes = part->total.count = 0;
        mp_part_sums_find(sums, part);
    }
    return sums;
}

static struct mp_block_part *holding_of(mp_part_sums *sums, const struct mp_snapshot_info *snapshot,
                                        const mp_stored_graph *graph, uint32_t block)
{
    struct mp_block_part key = {.account_id = graph->account_ids[block],
                                .holder_id = mp_holder_id(snapshot->id, graph->holders[block]),
                                .type_id = graph->type_ids[block]};
    return mp_part_sums_find(sums, &key);
}

static bool *choose_by_events(const mp_scope *scope, const struct mp_snapshot_info *snapshot,
                              const mp_stored_graph *graph, GError **error)
{
    bool *chosen = g_new0(bool, graph->block_count + (size_t)1);
    if (!mp_snapshots_need_events(scope, error))
        return memset(chosen, true, graph->block_count);
    g_autoptr(mp_block_cursor) blocks = begin_live_blocks(scope, snapshot, error);
    while (mp_block_cursor_next(blocks)) {
        int64_t block = mp_graph_block_at(graph, mp_block_get(blocks, MP_ALLOCATION_ADDRESS));
        if (is_same_block(graph, block, blocks))
            chosen[block] = true;
    }
    return chosen;
}

/* Also adds the chosen blocks' parts to `parts`. */
static bool *choose_and_sum(const mp_scope *scope, const struct mp_snapshot_info *snapshot,
                            const mp_stored_graph *graph, GArray *parts, GError **error)
{
    bool *chosen = choose_by_events(scope, snapshot, graph, error);
    int64_t sample_bytes = mp_capture_facts_read(scope->db, error).sample_bytes;
    g_autoptr(mp_suppressed_blocks) suppressed =
        scope->suppression_files ? mp_suppressed_blocks_new(scope, error) : NULL;
    mp_part_sums *sums = begin_holdings(scope, snapshot, error);
    for (uint32_t block = 0; block < graph->block_count; block++) {
        struct mp_block_part *part = chosen[block] ? holding_of(sums, snapshot, graph, block) : NULL;
        struct mp_block_verdict verdict = mp_graph_verdict(graph, block);
        chosen[block] = part && part->total.pool_id &&
                        mp_suppressed_block(suppressed, part->account_id, part->total.stack_id, verdict.kind,
                                            verdict.group_id) < MP_SUPPRESSED_BY_FILE;
        if (chosen[block])
            mp_part_add(part, mp_graph_amount(graph, block, sample_bytes));
    }
    mp_part_sums_end(sums, parts);
    for (guint i = parts->len; i-- > 0;)
        if (g_array_index(parts, struct mp_block_part, i).total.count == 0)
            g_array_remove_index_fast(parts, i);
    return chosen;
}

bool *mp_graph_choose(const mp_scope *scope, const struct mp_snapshot_info *snapshot,
                      const mp_stored_graph *graph, GError **error)
{
    if (!narrows_holdings(scope) && !scope->suppression_files)
        return choose_by_events(scope, snapshot, graph, error);
    g_autoptr(GArray) parts = g_array_new(FALSE, FALSE, sizeof(struct mp_block_part));
    return choose_and_sum(scope, snapshot, graph, parts, error);
}

GArray *mp_snapshot_holdings(const mp_scope *scope, const struct mp_snapshot_info *snapshot, GError **error)
{
    if (!mp_snapshots_need_events(scope, error) && !scope->suppression_files)
        return read_summary(scope, snapshot, false, error);
    GArray *parts = g_array_new(FALSE, FALSE, sizeof(struct mp_block_part));
    g_autoptr(mp_stored_graph) graph = read_graph(scope, snapshot, MP_GRAPH_HOLDINGS, error);
    if (graph)
        g_free(choose_and_sum(scope, snapshot, graph, parts, error));
    return parts;
}

GArray *mp_snapshot_caller_totals(const mp_scope *scope, const mp_snapshot_choice *choice, bool of_earlier,
                                  GError **error)
{
    GArray *totals = g_array_new(FALSE, FALSE, sizeof(struct mp_stack_total));
    for (guint i = 0; i < choice->pairs->len; i++) {
        const struct mp_snapshot_pair *pair = mp_snapshot_pair_at(choice, i);
        if (of_earlier && !pair->before)
            continue;
        g_autoptr(GArray) parts = mp_snapshot_holdings(scope, of_earlier ? pair->before : pair->now, error);
        for (guint part = 0; part < parts->len; part++)
            g_array_append_val(totals, g_array_index(parts, struct mp_block_part, part).total);
    }
    return totals;
}
