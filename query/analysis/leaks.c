#include "query/analysis/leaks.h"

#include "query/analysis/cut_stacks.h"
#include "query/analysis/suppressed_blocks.h"

/* Totals by callers: for each kind, those that are shown and those that are suppressed. */
struct sorted_totals {
    GArray *of[MP_LEAK_ROW_KINDS][2];
    int64_t built_in_blocks, undecided_bytes;
};

const char *mp_leak_row_kind_name(int kind)
{
    return kind == MP_LEAK_FREED_LATER ? "freed later" : mp_leak_kind_name(kind);
}

static void add_amount(struct sorted_totals *sorted, const struct mp_block_part *part,
                       enum mp_suppressed state, struct mp_amount amount)
{
    if (amount.count <= 0)
        return;
    struct mp_stack_total total = part->total;
    total.value = total.bytes = amount.bytes;
    total.count = amount.count;
    g_array_append_val(sorted->of[part->kind][state >= MP_SUPPRESSED_BY_FILE], total);
    if (state == MP_SUPPRESSED_BY_PROGRAM && part->kind != MP_LEAK_CONTAINED)
        mp_add(&sorted->built_in_blocks, amount.count);
    if (state == MP_PERHAPS_SUPPRESSED && part->kind <= MP_LEAK_INDIRECT)
        mp_add(&sorted->undecided_bytes, amount.bytes);
}

static struct sorted_totals sort_parts(const GArray *parts, mp_suppressed_blocks *suppressed)
{
    struct sorted_totals sorted = {0};
    for (int kind = 0; kind < MP_LEAK_ROW_KINDS; kind++)
        for (int is_hidden = 0; is_hidden < 2; is_hidden++)
            sorted.of[kind][is_hidden] = g_array_new(FALSE, FALSE, sizeof(struct mp_stack_total));
    for (guint i = 0; i < parts->len; i++) {
        const struct mp_block_part *part = &g_array_index(parts, struct mp_block_part, i);
        int64_t stack_id = part->total.stack_id;
        struct mp_amount amounts[MP_SUPPRESSED_STATES] = {0};
        if (part->group_id == MP_ANY_GROUP)
            mp_suppressed_split(suppressed, part->account_id, stack_id, part->kind, mp_part_amount(part),
                                amounts);
        else
            amounts[mp_suppressed_block(suppressed, part->account_id, stack_id, part->kind, part->group_id)] =
                mp_part_amount(part);
        for (int state = 0; state < MP_SUPPRESSED_STATES; state++)
            add_amount(&sorted, part, state, amounts[state]);
    }
    return sorted;
}

/* Takes both arrays. */
static void add_rows(mp_leaks *leaks, GArray *now, GArray *earlier, int kind, bool suppressed)
{
    g_autoptr(GArray) sites = mp_site_gains(now, earlier);
    struct mp_leak_sum *sum = suppressed ? &leaks->suppressed : &leaks->kinds[kind];
    for (guint i = 0; i < sites->len; i++) {
        const struct mp_stack_total *site = &g_array_index(sites, struct mp_stack_total, i);
        struct mp_leak leak = {kind,        suppressed,  site->pool_id, site->stack_id,
                               site->bytes, site->count, site->tracked};
        g_array_append_val(leaks->rows, leak);
        if (suppressed && kind == MP_LEAK_CONTAINED)
            continue;
        mp_add(&sum->bytes, leak.bytes);
        mp_add(&sum->blocks, leak.blocks);
        sum->sites++;
    }
    if (!suppressed)
        leaks->by_callers[kind] = mp_caller_gains(now, earlier);
    g_array_unref(now);
    g_array_unref(earlier);
}

static mp_leaks *find(const mp_scope *scope, uint64_t held_at_ns, GError **error)
{
    g_autoptr(mp_suppressed_blocks) suppressed = mp_suppressed_blocks_new(scope, error);
    g_autoptr(mp_verdicts) verdicts = mp_verdicts_find(scope, held_at_ns, error);
    if (!verdicts)
        return NULL;
    struct sorted_totals now = sort_parts(verdicts->parts, suppressed);
    struct sorted_totals earlier = sort_parts(verdicts->earlier_parts, suppressed);
    g_autoptr(mp_leaks) leaks = g_new(mp_leaks, 1);
    *leaks = (mp_leaks){
        .rows = g_array_new(FALSE, FALSE, sizeof(struct mp_leak)),
        .built_in_blocks = MAX(now.built_in_blocks, earlier.built_in_blocks) - earlier.built_in_blocks,
        .undecided_bytes = MAX(now.undecided_bytes, earlier.undecided_bytes) - earlier.undecided_bytes,
        .unused_suppressions = suppressed ? mp_suppressed_blocks_unused(suppressed) : 0,
        .snapshots = g_steal_pointer(&verdicts->snapshots),
        .younger = verdicts->younger,
        .of_ended = verdicts->of_ended};
    for (int kind = 0; kind < MP_LEAK_ROW_KINDS; kind++)
        for (int is_hidden = 0; is_hidden < 2; is_hidden++)
            add_rows(leaks, now.of[kind][is_hidden], earlier.of[kind][is_hidden], kind, is_hidden);
    return *error ? NULL : g_steal_pointer(&leaks);
}

mp_leaks *mp_leaks_find(const mp_scope *scope, GError **error)
{
    return find(scope, MP_NEVER_NS, error);
}

mp_leaks *mp_leaks_find_left(const mp_scope *scope, GError **error)
{
    return find(scope, (uint64_t)scope->to_ns, error);
}

void mp_leaks_free(mp_leaks *leaks)
{
    if (!leaks)
        return;
    for (int kind = 0; kind < MP_LEAK_ROW_KINDS; kind++)
        g_array_unref(leaks->by_callers[kind]);
    g_array_unref(leaks->rows);
    mp_snapshot_choice_free(leaks->snapshots);
    g_free(leaks);
}

int64_t mp_leaks_unjudged_bytes(const mp_leaks *leaks)
{
    int64_t bytes = leaks->younger.bytes;
    mp_add(&bytes, leaks->kinds[MP_LEAK_UNKNOWN].bytes);
    return bytes;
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
    g_autoptr(mp_leaks) leaks = mp_leaks_find(scope, error);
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

char *mp_describe_stand_ins(const mp_scope *scope, enum mp_measure measure, GError **error)
{
    if (measure != MP_MEASURE_LOST && measure != MP_MEASURE_LEAKED)
        return NULL;
    g_autoptr(mp_snapshot_choice) choice = mp_snapshots_judging(scope, error);
    g_autofree char *snapshots = choice ? mp_snapshot_choice_describe(choice) : NULL;
    return snapshots ? g_strconcat("what is lost is as of ", snapshots, NULL) : NULL;
}

static char *reason_of_named_snapshots(const mp_scope *scope, GError **error)
{
    g_autoptr(mp_snapshot_choice) choice = mp_snapshots_choose(scope, error);
    for (guint i = 0; choice && i < choice->pairs->len; i++)
        if (mp_snapshot_pair_at(choice, i)->now->unknown_reason)
            return g_strdup(mp_snapshot_pair_at(choice, i)->now->unknown_reason);
    return NULL;
}

char *mp_leaks_unknown_reason(const mp_scope *scope, GError **error)
{
    if (mp_scope_names_snapshot(scope))
        return reason_of_named_snapshots(scope, error);
    g_autoptr(GString) chosen = g_string_new(NULL);
    mp_where_in(chosen, "p.id", scope->process_ids);
    return mp_sql_string(
        scope->db, error,
        "SELECT group_concat(reason || CASE WHEN (SELECT count(*) FROM processes) = 1 THEN ''"
        "  WHEN n = 1 THEN ' (pid ' || pid || ')' ELSE ' (' || n || ' processes)' END, '; ')"
        " FROM (SELECT coalesce(leak_scan || coalesce((SELECT ', and its last snapshot was skipped: ' || "
        "skipped"
        "   FROM snapshots WHERE process_id = p.id AND cause = 'stop' AND s.id IS NULL), ''), CASE"
        "   WHEN s.time_ns < %lld THEN 'the last snapshot came before the end of the window'"
        "   WHEN s.id NOT NULL THEN unknown_reason"
        "   WHEN (SELECT state FROM capture) = 'running' THEN 'the program is still running'"
        "   ELSE 'the recording stopped before the program ended' END) AS reason, count(*) AS n, p.pid"
        "  FROM processes p LEFT JOIN snapshots s ON s.id = (SELECT id FROM snapshots"
        "   WHERE process_id = p.id AND skipped IS NULL ORDER BY time_ns DESC LIMIT 1)"
        "  WHERE leak_scan IS NOT 'done' AND (unfreed_bytes > 0 OR unfreed_count > 0) AND reason NOT NULL%s"
        "  GROUP BY reason ORDER BY sum(unfreed_bytes) DESC LIMIT 5)",
        (long long)(mp_scope_has_window(scope) ? scope->to_ns : 0), chosen->str);
}
