#include "query/analysis/verdicts.h"

#include "query/analysis/snapshot_blocks.h"

/* A process that has no verdicts yet, and so is judged by its latest snapshot. */
struct open_process {
    const struct mp_snapshot_info *snapshot;
    mp_stored_graph *graph; /* NULL until it is needed, and if --max-size has dropped it */
    bool has_read_graph;
};

struct verdict_search {
    const mp_scope *scope;
    mp_verdicts *verdicts;
    GHashTable *open_processes; /* by process id */
    GError **error;
};

static void free_open_process(void *data)
{
    struct open_process *process = data;
    g_clear_pointer(&process->graph, mp_stored_graph_free);
    g_free(process);
}

static void add_from_summary(const struct verdict_search *search, bool with_unknown)
{
    g_autofree char *chosen = mp_scope_summary(search->scope, MP_BY_CALLERS);
    g_autoptr(mp_statement) rows =
        mp_sql_prepare(search->scope->db, search->error,
                       "SELECT lost_bytes, lost_count, indirect_bytes, indirect_count,"
                       " unfreed_bytes - lost_bytes - indirect_bytes - contained_bytes - reachable_bytes,"
                       " unfreed_count - lost_count - indirect_count - contained_count - reachable_count,"
                       " contained_bytes, contained_count, reachable_bytes, reachable_count,"
                       " pool_id, stack_id, callers_id, tracked, account_id %s AND unfreed_count > 0",
                       chosen);
    while (mp_sql_next(rows, search->error)) {
        for (int kind = 0; kind < MP_LEAK_KINDS; kind++) {
            int64_t count = sqlite3_column_int64(rows, 2 * kind + 1);
            if (count <= 0 || (kind == MP_LEAK_UNKNOWN && !with_unknown))
                continue;
            struct mp_block_part part = {.account_id = sqlite3_column_int64(rows, 14),
                                         .kind = kind,
                                         .group_id = MP_ANY_GROUP,
                                         .total = {.pool_id = sqlite3_column_int64(rows, 10),
                                                   .stack_id = sqlite3_column_int64(rows, 11),
                                                   .callers_id = sqlite3_column_int64(rows, 12),
                                                   .tracked = sqlite3_column_int(rows, 13)}};
            mp_part_add(&part, (struct mp_amount){sqlite3_column_int64(rows, 2 * kind), count});
            g_array_append_val(search->verdicts->parts, part);
        }
    }
}

static struct open_process *open_holder(const struct verdict_search *search, mp_block_cursor *blocks)
{
    if (g_hash_table_size(search->open_processes) == 0)
        return NULL;
    return g_hash_table_lookup(search->open_processes,
                               GSIZE_TO_POINTER(mp_block_get(blocks, MP_ALLOCATION_LAST_PROCESS_ID)));
}

static struct mp_block_verdict judge(const struct verdict_search *search, struct open_process *open,
                                     mp_block_cursor *blocks)
{
    if (!open || mp_block_get(blocks, MP_ALLOCATION_ID) > open->snapshot->last_allocation_id) {
        enum mp_leak_kind kind = mp_block_leak_kind(blocks);
        return (struct mp_block_verdict){
            kind, kind == MP_LEAK_REACHABLE ? 0 : mp_block_get(blocks, MP_ALLOCATION_VERDICT_GROUP)};
    }
    if (!open->has_read_graph && !*search->error)
        open->graph =
            mp_stored_graph_read(search->scope->db, open->snapshot->id, MP_GRAPH_BLOCKS, search->error);
    open->has_read_graph = true;
    return open->graph ? mp_graph_judge(open->graph, blocks) : (struct mp_block_verdict){MP_LEAK_UNKNOWN, 0};
}

/* The blocks of open processes count only in a window. */
static void add_from_blocks(const struct verdict_search *search, uint64_t held_at_ns, bool only_unknown)
{
    const mp_scope *scope = search->scope;
    struct mp_filter filter = mp_filter_window(scope, MP_ALLOCATION_ALLOC_NS);
    mp_filter_narrow(&filter, MP_ALLOCATION_FREE_NS, held_at_ns, MP_NEVER_NS);
    bool has_window = mp_scope_has_window(scope);
    mp_part_sums *sums = mp_part_sums_new();
    g_autoptr(mp_block_cursor) blocks = mp_block_cursor_begin(scope, &filter, search->error);
    while (mp_block_cursor_next(blocks)) {
        struct open_process *open = open_holder(search, blocks);
        if (mp_block_get(blocks, MP_ALLOCATION_FREE_NS) != (int64_t)MP_NEVER_NS) {
            mp_part_sums_add_block(sums, scope, blocks, MP_LEAK_FREED_LATER, 0, search->error);
        } else if (has_window || !open) {
            struct mp_block_verdict verdict = judge(search, open, blocks);
            if (!only_unknown || verdict.kind == MP_LEAK_UNKNOWN)
                mp_part_sums_add_block(sums, scope, blocks, verdict.kind, verdict.group_id, search->error);
        }
    }
    mp_part_sums_end(sums, search->verdicts->parts);
}

static void add_snapshot(const struct verdict_search *search, const struct mp_snapshot_info *snapshot,
                         GArray *parts)
{
    g_autoptr(GArray) more = mp_snapshot_verdicts(search->scope, snapshot, search->error);
    g_array_append_vals(parts, more->data, more->len);
}

static void sum_younger_blocks(const struct verdict_search *search, int64_t first_id)
{
    struct mp_filter filter = mp_filter_all();
    filter.is_for_running_processes = true;
    mp_filter_narrow(&filter, MP_ALLOCATION_ID, first_id, UINT64_MAX);
    mp_filter_narrow(&filter, MP_ALLOCATION_FREE_NS, MP_NEVER_NS, MP_NEVER_NS);
    g_autoptr(mp_block_cursor) blocks = mp_block_cursor_begin(search->scope, &filter, search->error);
    while (mp_block_cursor_next(blocks)) {
        const struct open_process *open = open_holder(search, blocks);
        if (open && !blocks->account->tracked &&
            mp_block_get(blocks, MP_ALLOCATION_ID) > open->snapshot->last_allocation_id)
            mp_amount_add(&search->verdicts->younger, mp_block_amount(blocks));
    }
}

/* Adds what the chosen processes hold that are not open. */
static void add_other_processes(const struct verdict_search *search, uint64_t held_at_ns)
{
    const mp_scope *scope = search->scope;
    g_autoptr(GString) chosen = g_string_new(NULL);
    mp_where_in(chosen, "id", scope->process_ids);
    g_autoptr(mp_statement) row = mp_sql_prepare(
        scope->db, search->error,
        "SELECT id, leak_scan IS 'done' FROM processes WHERE (unfreed_bytes > 0 OR unfreed_count > 0)%s",
        chosen->str);
    bool has_any = false, has_unscanned = false;
    while (mp_sql_next(row, search->error)) {
        if (g_hash_table_contains(search->open_processes, GSIZE_TO_POINTER(sqlite3_column_int64(row, 0))))
            continue;
        has_any = true;
        has_unscanned |= !sqlite3_column_int(row, 1);
    }
    /* The summary tier keeps the verdicts of dropped blocks, but does not say whose its unknown ones are. */
    bool fits_summary = mp_scope_fits_summary(scope);
    if (fits_summary)
        add_from_summary(search, false);
    if (fits_summary ? has_unscanned : has_any)
        add_from_blocks(search, held_at_ns, fits_summary);
}

/* Of the parts from `first` on. */
static struct mp_amount sum_judged_heap(const GArray *parts, guint first)
{
    struct mp_amount sum = {0};
    for (guint i = first; i < parts->len; i++) {
        const struct mp_block_part *part = &g_array_index(parts, struct mp_block_part, i);
        if (part->kind != MP_LEAK_UNKNOWN && !part->total.tracked)
            mp_amount_add(&sum, mp_part_amount(part));
    }
    return sum;
}

static void add_latest(const struct verdict_search *search, uint64_t held_at_ns)
{
    const mp_snapshot_choice *stand_ins = search->verdicts->snapshots;
    bool has_window = mp_scope_has_window(search->scope);
    int64_t last_judged_id = INT64_MAX;
    for (guint i = 0; i < stand_ins->pairs->len; i++) {
        struct open_process open = {.snapshot = mp_snapshot_pair_at(stand_ins, i)->now};
        if (!open.snapshot->process_is_open)
            continue;
        g_hash_table_insert(search->open_processes, GSIZE_TO_POINTER(open.snapshot->process_id),
                            g_memdup2(&open, sizeof open));
        last_judged_id = MIN(last_judged_id, open.snapshot->last_allocation_id);
        if (!has_window)
            add_snapshot(search, open.snapshot, search->verdicts->parts);
    }
    if (g_hash_table_size(search->open_processes) > 0 && !has_window) {
        sum_younger_blocks(search, last_judged_id);
        guint first_other = search->verdicts->parts->len;
        add_other_processes(search, held_at_ns);
        search->verdicts->of_ended = sum_judged_heap(search->verdicts->parts, first_other);
    } else if (mp_scope_fits_summary(search->scope)) {
        add_from_summary(search, true);
    } else {
        add_from_blocks(search, held_at_ns, false);
    }
}

static void add_named(const struct verdict_search *search)
{
    mp_verdicts *verdicts = search->verdicts;
    for (guint i = 0; i < verdicts->snapshots->pairs->len; i++) {
        const struct mp_snapshot_pair *pair = mp_snapshot_pair_at(verdicts->snapshots, i);
        add_snapshot(search, pair->now, verdicts->parts);
        if (pair->before)
            add_snapshot(search, pair->before, verdicts->earlier_parts);
    }
}

mp_verdicts *mp_verdicts_find(const mp_scope *scope, uint64_t held_at_ns, GError **error)
{
    g_autoptr(mp_verdicts) verdicts = g_new(mp_verdicts, 1);
    *verdicts = (mp_verdicts){.parts = g_array_new(FALSE, FALSE, sizeof(struct mp_block_part)),
                              .earlier_parts = g_array_new(FALSE, FALSE, sizeof(struct mp_block_part)),
                              .snapshots = mp_snapshots_judging(scope, error)};
    if (*error)
        return NULL;
    g_autoptr(GHashTable) open_processes = g_hash_table_new_full(NULL, NULL, NULL, free_open_process);
    struct verdict_search search = {scope, verdicts, open_processes, error};
    if (mp_scope_names_snapshot(scope))
        add_named(&search);
    else
        add_latest(&search, held_at_ns);
    return *error ? NULL : g_steal_pointer(&verdicts);
}

void mp_verdicts_free(mp_verdicts *verdicts)
{
    g_array_unref(verdicts->parts);
    g_array_unref(verdicts->earlier_parts);
    g_clear_pointer(&verdicts->snapshots, mp_snapshot_choice_free);
    g_free(verdicts);
}

bool mp_verdicts_need_snapshots(const mp_scope *scope, GError **error)
{
    return mp_scope_names_snapshot(scope) ||
           mp_sql_integer(scope->db, error,
                          "SELECT 1 FROM snapshots CROSS JOIN processes p ON p.id = process_id"
                          " WHERE leak_scan IS NULL AND skipped IS NULL LIMIT 1");
}
