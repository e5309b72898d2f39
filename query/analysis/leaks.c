#include "query/analysis/leaks.h"

#include "query/analysis/block_cursor.h"
#include "query/analysis/cut_stacks.h"
#include "query/analysis/suppressed_blocks.h"

struct leak_search {
    const mp_scope *scope;
    mp_leaks *leaks;
    mp_suppressed_blocks *suppressed;  /* NULL without suppressions */
    GArray *hidden[MP_LEAK_ROW_KINDS]; /* as by_callers, for the suppressed */
    GError **error;
};

const char *mp_leak_row_kind_name(int kind)
{
    return kind == MP_LEAK_FREED_LATER ? "freed later" : mp_leak_kind_name(kind);
}

static bool can_suppress(const struct leak_search *search, int kind)
{
    return search->suppressed && kind < MP_LEAK_REACHABLE;
}

/* `total` says whose blocks they are. */
static void add_part(const struct leak_search *search, struct mp_stack_total total, int kind,
                     enum mp_suppressed state, struct mp_amount amount)
{
    mp_leaks *leaks = search->leaks;
    if (amount.count <= 0)
        return;
    total.value = total.bytes = amount.bytes;
    total.count = amount.count;
    g_array_append_val(state >= MP_SUPPRESSED_BY_FILE ? search->hidden[kind] : leaks->by_callers[kind],
                       total);
    if (state == MP_SUPPRESSED_BY_PROGRAM && kind != MP_LEAK_CONTAINED)
        mp_add(&leaks->built_in_blocks, amount.count);
    if (state == MP_PERHAPS_SUPPRESSED && kind <= MP_LEAK_INDIRECT)
        mp_add(&leaks->undecided_bytes, amount.bytes);
}

static void add_from_summary(const struct leak_search *search)
{
    g_autofree char *chosen = mp_scope_summary(search->scope, MP_BY_CALLERS);
    g_autoptr(mp_statement) rows =
        mp_sql_prepare(search->scope->db, search->error,
                       "SELECT lost_bytes, lost_count, indirect_bytes, indirect_count,"
                       " unfreed_bytes - lost_bytes - indirect_bytes - contained_bytes - reachable_bytes,"
                       " unfreed_count - lost_count - indirect_count - contained_count - reachable_count,"
                       " contained_bytes, contained_count, reachable_bytes, reachable_count,"
                       " account_id, pool_id, stack_id, callers_id, tracked %s AND unfreed_count > 0",
                       chosen);
    while (mp_sql_next(rows, search->error)) {
        int64_t account_id = sqlite3_column_int64(rows, 10);
        struct mp_stack_total total = {.pool_id = sqlite3_column_int64(rows, 11),
                                       .stack_id = sqlite3_column_int64(rows, 12),
                                       .callers_id = sqlite3_column_int64(rows, 13),
                                       .tracked = sqlite3_column_int(rows, 14)};
        for (int kind = 0; kind < MP_LEAK_KINDS; kind++) {
            struct mp_amount whole = {sqlite3_column_int64(rows, 2 * kind),
                                      sqlite3_column_int64(rows, 2 * kind + 1)};
            struct mp_amount parts[MP_SUPPRESSED_STATES] = {[MP_NOT_SUPPRESSED] = whole};
            if (whole.count > 0 && can_suppress(search, kind))
                mp_suppressed_split(search->suppressed, account_id, total.stack_id, kind, whole, parts);
            for (int state = 0; state < MP_SUPPRESSED_STATES; state++)
                add_part(search, total, kind, state, parts[state]);
        }
    }
}

struct account_leaks {
    int64_t account_id;
    struct mp_stack_total total;
    struct mp_amount parts[MP_LEAK_ROW_KINDS][MP_SUPPRESSED_STATES];
};

static void add_block(const struct leak_search *search, mp_block_cursor *blocks,
                      struct account_leaks *account)
{
    bool was_freed = mp_block_get(blocks, MP_ALLOCATION_FREE_NS) != (int64_t)MP_NEVER_NS;
    int kind = was_freed ? MP_LEAK_FREED_LATER : (int)mp_block_leak_kind(blocks);
    enum mp_suppressed own = MP_NOT_SUPPRESSED, held = MP_NOT_SUPPRESSED;
    if (can_suppress(search, kind)) {
        own = mp_suppressed_account(search->suppressed, account->account_id, account->total.stack_id, kind);
        held = mp_suppressed_group(search->suppressed, mp_block_get(blocks, MP_ALLOCATION_VERDICT_GROUP));
    }
    mp_amount_add(&account->parts[kind][MAX(own, held)], mp_block_amount(blocks));
}

/* Takes the blocks that were not freed before `held_at_ns`. */
static void add_from_blocks(const struct leak_search *search, uint64_t held_at_ns)
{
    struct mp_filter filter = mp_filter_window(search->scope, MP_ALLOCATION_ALLOC_NS);
    mp_filter_narrow(&filter, MP_ALLOCATION_FREE_NS, held_at_ns, MP_NEVER_NS);
    g_autoptr(GArray) accounts = g_array_new(FALSE, TRUE, sizeof(struct account_leaks));
    g_autoptr(GArray) positions = g_array_new(FALSE, TRUE, sizeof(guint)); /* by account id, from 1 */
    g_autoptr(mp_block_cursor) blocks = mp_block_cursor_begin(search->scope, &filter, search->error);
    while (mp_block_cursor_next(blocks)) {
        int64_t id = blocks->account - blocks->accounts;
        guint *position = &MP_SLOT(positions, guint, (guint)id);
        if (!*position) {
            struct mp_stack_total total = {
                .pool_id = blocks->account->pool_id,
                .stack_id = blocks->account->stack_id,
                .callers_id = mp_stacks_of_account(search->scope->stacks, id, search->error).callers_id,
                .tracked = blocks->account->tracked};
            g_array_append_val(accounts, ((struct account_leaks){.account_id = id, .total = total}));
            *position = accounts->len;
        }
        add_block(search, blocks, &g_array_index(accounts, struct account_leaks, *position - 1));
    }
    for (guint i = 0; i < accounts->len; i++) {
        const struct account_leaks *account = &g_array_index(accounts, struct account_leaks, i);
        for (int kind = 0; kind < MP_LEAK_ROW_KINDS; kind++)
            for (int state = 0; state < MP_SUPPRESSED_STATES; state++)
                add_part(search, account->total, kind, state, account->parts[kind][state]);
    }
}

static void add_rows(mp_leaks *leaks, const GArray *by_callers, int kind, bool suppressed)
{
    g_autoptr(GArray) sites = mp_totals_by_site(by_callers);
    struct mp_leak_sum *sum = suppressed ? &leaks->suppressed : &leaks->kinds[kind];
    for (guint i = 0; i < sites->len; i++) {
        const struct mp_stack_total *site = &g_array_index(sites, struct mp_stack_total, i);
        struct mp_leak leak = {kind, suppressed, site->pool_id, site->stack_id, site->bytes, site->count};
        g_array_append_val(leaks->rows, leak);
        if (suppressed && kind == MP_LEAK_CONTAINED)
            continue;
        mp_add(&sum->bytes, leak.bytes);
        mp_add(&sum->blocks, leak.blocks);
        sum->sites++;
    }
}

static mp_leaks *find(const mp_scope *scope, char *const *suppression_files, uint64_t held_at_ns,
                      GError **error)
{
    g_autoptr(mp_leaks) leaks = g_new0(mp_leaks, 1);
    g_autoptr(mp_suppressed_blocks) suppressed = mp_suppressed_blocks_new(scope, suppression_files, error);
    struct leak_search search = {.scope = scope, .leaks = leaks, .suppressed = suppressed, .error = error};
    leaks->rows = g_array_new(FALSE, FALSE, sizeof(struct mp_leak));
    for (int kind = 0; kind < MP_LEAK_ROW_KINDS; kind++) {
        leaks->by_callers[kind] = g_array_new(FALSE, FALSE, sizeof(struct mp_stack_total));
        search.hidden[kind] = g_array_new(FALSE, FALSE, sizeof(struct mp_stack_total));
    }
    if (mp_scope_fits_summary(scope))
        add_from_summary(&search);
    else
        add_from_blocks(&search, held_at_ns);
    for (int kind = 0; kind < MP_LEAK_ROW_KINDS; kind++) {
        add_rows(leaks, leaks->by_callers[kind], kind, false);
        add_rows(leaks, search.hidden[kind], kind, true);
        g_array_unref(search.hidden[kind]);
    }
    leaks->unused_suppressions = suppressed ? mp_suppressed_blocks_unused(suppressed) : 0;
    return *error ? NULL : g_steal_pointer(&leaks);
}

mp_leaks *mp_leaks_find(const mp_scope *scope, char *const *suppression_files, GError **error)
{
    return find(scope, suppression_files, MP_NEVER_NS, error);
}

mp_leaks *mp_leaks_find_left(const mp_scope *scope, char *const *suppression_files, GError **error)
{
    return find(scope, suppression_files, (uint64_t)scope->to_ns, error);
}

void mp_leaks_free(mp_leaks *leaks)
{
    if (!leaks)
        return;
    for (int kind = 0; kind < MP_LEAK_ROW_KINDS; kind++)
        g_array_unref(leaks->by_callers[kind]);
    g_array_unref(leaks->rows);
    g_free(leaks);
}

int64_t mp_leaks_lost_bytes(const mp_leaks *leaks)
{
    int64_t bytes = leaks->kinds[MP_LEAK_LOST].bytes;
    mp_add(&bytes, leaks->kinds[MP_LEAK_INDIRECT].bytes);
    return bytes;
}

bool mp_capture_has_allocations(sqlite3 *db, GError **error)
{
    return mp_sql_integer(db, error, "SELECT count(*) FROM pool_totals WHERE total_count > 0");
}

char *mp_leak_sum_describe(struct mp_leak_sum sum)
{
    return g_strdup_printf("%s in %s block%s from %s site%s", mp_bytes(sum.bytes).text,
                           mp_count(sum.blocks).text, mp_plural(sum.blocks), mp_count(sum.sites).text,
                           mp_plural(sum.sites));
}

char *mp_leaks_describe_suppressed(const mp_leaks *leaks)
{
    if (leaks->suppressed.blocks == 0)
        return NULL;
    g_autofree char *sum = mp_leak_sum_describe(leaks->suppressed);
    if (leaks->built_in_blocks == 0)
        return g_strconcat("Suppressed: ", sum, NULL);
    return g_strdup_printf("Suppressed: %s, %sby the program's __lsan_default_suppressions", sum,
                           leaks->built_in_blocks < leaks->suppressed.blocks ? "partly " : "");
}

char *mp_describe_unsuppressed(const mp_scope *scope, enum mp_measure measure, GError **error)
{
    if ((measure != MP_MEASURE_LOST && measure != MP_MEASURE_LEAKED) ||
        !mp_sql_integer(scope->db, error, "SELECT EXISTS (SELECT 1 FROM built_in_suppressions)"))
        return NULL;
    g_autoptr(mp_leaks) leaks = mp_leaks_find(scope, NULL, error);
    if (!leaks || leaks->suppressed.blocks == 0)
        return NULL;
    g_autofree char *sum = mp_leak_sum_describe(leaks->suppressed);
    return g_strconcat("these figures come before the program's __lsan_default_suppressions, which hide ",
                       sum, " from `leaks`, `report` and `check`", NULL);
}

char *mp_leaks_describe_undecided(const mp_scope *scope, const mp_leaks *leaks, GError **error)
{
    g_autofree char *cut = mp_describe_cut(scope->db, MP_MEASURE_LOST, leaks->undecided_bytes,
                                           mp_leaks_lost_bytes(leaks), error);
    return cut ? g_strconcat("suppressions may miss some: ", cut, NULL) : NULL;
}

char *mp_leaks_unknown_reason(const mp_scope *scope, GError **error)
{
    g_autoptr(GString) chosen = g_string_new(NULL);
    mp_where_in(chosen, "id", scope->process_ids);
    return mp_sql_string(
        scope->db, error,
        "SELECT group_concat(reason || CASE WHEN (SELECT count(*) FROM processes) = 1 THEN ''"
        "  WHEN n = 1 THEN ' (pid ' || pid || ')' ELSE ' (' || n || ' processes)' END, '; ')"
        " FROM (SELECT coalesce(leak_scan, CASE (SELECT state FROM capture) WHEN 'running'"
        "  THEN 'the program is still running' ELSE 'the recording stopped before the program ended' END)"
        "  AS reason, count(*) AS n, pid FROM processes WHERE leak_scan IS NOT 'done' AND (unfreed_bytes > 0 "
        "OR unfreed_count > 0)%s"
        "  GROUP BY reason ORDER BY sum(unfreed_bytes) DESC LIMIT 5)",
        chosen->str);
}
