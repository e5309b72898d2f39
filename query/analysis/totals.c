#include "query/analysis/totals.h"

#include "query/analysis/block_cursor.h"
#include "query/analysis/peak.h"
#include "query/analysis/verdicts.h"
#include "query/text/error.h"

/* The measures that are plain sums in the summary tier. */
static const struct {
    const char *bytes, *count;
} measures[] = {
    [MP_MEASURE_BYTES] = {"total_bytes", "total_count"},
    [MP_MEASURE_COUNT] = {"total_bytes", "total_count"},
    [MP_MEASURE_LIVE] = {"live_bytes", "live_count"},
    [MP_MEASURE_UNFREED] = {"unfreed_bytes", "unfreed_count"},
    [MP_MEASURE_LOST] = {"lost_bytes + indirect_bytes", "lost_count + indirect_count"},
    [MP_MEASURE_LEAKED] = {"unfreed_bytes - reachable_bytes - contained_bytes",
                           "unfreed_count - reachable_count - contained_count"},
    [MP_MEASURE_FREED] = {"total_bytes - unfreed_bytes", "total_count - unfreed_count"},
    [MP_MEASURE_RETAINED] = {"unfreed_bytes", "unfreed_count"},
};

/* What is wanted, and what has been found so far. */
struct tally {
    const mp_scope *scope;
    enum mp_measure measure;
    enum mp_grouping grouping;
    guint leading_count; /* 0 for all */
    GArray *totals;
    bool has_one_for_each_site;
};

static struct tally begin_tally(const mp_scope *scope, enum mp_measure measure, enum mp_grouping grouping)
{
    return (struct tally){.scope = scope,
                          .measure = measure,
                          .grouping = grouping,
                          .totals = g_array_new(FALSE, TRUE, sizeof(struct mp_stack_total))};
}

/* `rows` is "FROM ... WHERE ...". */
static void add_rows(struct tally *tally, const char *bytes, const char *count, const char *rows,
                     GError **error)
{
    g_autoptr(GString) ending = g_string_new(NULL);
    if (tally->leading_count > 0 && tally->has_one_for_each_site)
        mp_sql_append(ending, " ORDER BY %s DESC LIMIT %u", mp_measure_column(tally->measure),
                      tally->leading_count);
    g_autoptr(mp_statement) row = mp_sql_prepare(tally->scope->db, error,
                                                 "SELECT pool_id, stack_id, %s AS bytes, %s AS count, "
                                                 "callers_id, tracked %s AND (count > 0 OR bytes > 0)%s",
                                                 bytes, count, rows, ending->str);
    while (mp_sql_next(row, error)) {
        struct mp_stack_total total = {.pool_id = sqlite3_column_int64(row, 0),
                                       .stack_id = sqlite3_column_int64(row, 1),
                                       .bytes = sqlite3_column_int64(row, 2),
                                       .count = sqlite3_column_int64(row, 3),
                                       .callers_id = sqlite3_column_int64(row, 4),
                                       .tracked = sqlite3_column_int(row, 5)};
        g_array_append_val(tally->totals, total);
    }
}

static void add_from_summary(struct tally *tally, const char *bytes, const char *count, GError **error)
{
    g_autofree char *rows = mp_scope_summary(tally->scope, tally->grouping);
    tally->has_one_for_each_site = tally->grouping == MP_BY_SITE && !tally->scope->functions;
    add_rows(tally, bytes, count, rows, error);
}

/* Format 2 has only these figures for accounts. */
static bool is_kept_by_zone(enum mp_measure measure)
{
    return measure <= MP_MEASURE_UNFREED;
}

static void add_from_zones(struct tally *tally, GError **error)
{
    g_autoptr(GString) rows = g_string_new(
        "FROM (SELECT a.*, pool_id, stack_id, tracked FROM accounts a JOIN site_totals s ON s.id = a.site_id)"
        " WHERE 1");
    mp_where_in(rows, "place_id", tally->scope->zone_node_ids);
    mp_where_sites(rows, tally->scope);
    add_rows(tally, measures[tally->measure].bytes, measures[tally->measure].count, rows->str, error);
}

static bool counts_for(mp_block_cursor *blocks, const mp_scope *scope, enum mp_measure measure)
{
    switch (measure) {
    case MP_MEASURE_LIVE:
        return mp_block_is_live(blocks);
    case MP_MEASURE_LOST:
        return mp_block_leak_kind(blocks) <= MP_LEAK_INDIRECT;
    case MP_MEASURE_LEAKED:
        return mp_block_leak_kind(blocks) <= MP_LEAK_UNKNOWN;
    case MP_MEASURE_PEAK:
        /* The summary tier does not know of empty blocks at a peak. */
        return (scope->pool_ids || !blocks->account->tracked) && mp_block_get(blocks, MP_ALLOCATION_SIZE) > 0;
    default:
        return true;
    }
}

/* For the cursor's account or site. Gives its number. */
static guint add_total(struct tally *tally, mp_block_cursor *blocks, GError **error)
{
    struct mp_stack_total total = {.pool_id = blocks->account->pool_id,
                                   .stack_id = blocks->account->stack_id,
                                   .tracked = blocks->account->tracked};
    if (tally->grouping == MP_BY_CALLERS)
        total.callers_id =
            mp_stacks_of_account(tally->scope->stacks, blocks->account - blocks->accounts, error).callers_id;
    return g_array_append_val(tally->totals, total)->len;
}

/* `numbers` says where the total of each account or site is, from 1. */
G_ALWAYS_INLINE static inline void add_block(struct tally *tally, GArray *numbers, mp_block_cursor *blocks,
                                             struct mp_amount amount, GError **error)
{
    guint *number = &MP_SLOT(numbers, guint,
                             tally->grouping == MP_BY_CALLERS ? mp_block_get(blocks, MP_ALLOCATION_ACCOUNT_ID)
                                                              : blocks->account->site);
    if (G_UNLIKELY(*number == 0))
        *number = add_total(tally, blocks, error);
    struct mp_stack_total *total = &g_array_index(tally->totals, struct mp_stack_total, *number - 1);
    mp_add(&total->bytes, amount.bytes);
    mp_add(&total->count, amount.count);
}

static void add_from_blocks(struct tally *tally, const struct mp_filter *filter, GError **error)
{
    g_autoptr(GArray) numbers = g_array_new(FALSE, TRUE, sizeof(guint));
    g_autoptr(mp_block_cursor) blocks = mp_block_cursor_begin(tally->scope, filter, error);
    while (mp_block_cursor_next(blocks)) {
        if (counts_for(blocks, tally->scope, tally->measure))
            add_block(tally, numbers, blocks, mp_block_amount(blocks), error);
    }
    tally->has_one_for_each_site = tally->grouping == MP_BY_SITE;
}

static struct mp_filter filter_for(const mp_scope *scope, enum mp_measure measure)
{
    struct mp_filter filter =
        mp_filter_window(scope, measure == MP_MEASURE_FREED ? MP_ALLOCATION_FREE_NS : MP_ALLOCATION_ALLOC_NS);
    if (measure == MP_MEASURE_RETAINED)
        mp_filter_narrow(&filter, MP_ALLOCATION_FREE_NS, scope->to_ns, MP_NEVER_NS);
    if (measure >= MP_MEASURE_LIVE && measure <= MP_MEASURE_LEAKED)
        mp_filter_narrow(&filter, MP_ALLOCATION_FREE_NS, MP_NEVER_NS, MP_NEVER_NS);
    return filter;
}

static void add_at_peak(struct tally *tally, const struct mp_peak *peak, GError **error)
{
    if (peak->summary_id < 0) {
        struct mp_filter filter = mp_filter_all();
        mp_filter_live_at(&filter, peak->time_ns);
        add_from_blocks(tally, &filter, error);
        return;
    }
    /* As sites.bytes_at_peak and bytes_at_pool_peak, without that view's joins. */
    g_autoptr(GString) bytes = g_string_new(NULL);
    mp_sql_append(bytes, "CASE WHEN %s THEN 0 WHEN changed_ns <= %lld THEN held_bytes ELSE %s END",
                  peak->summary_id ? "0" : "tracked", (long long)peak->time_ns,
                  peak->summary_id ? "saved_at_pool_peak" : "saved_at_peak");
    add_from_summary(tally, bytes->str, "-1", error);
}

static void add_cpu_samples(struct tally *tally, GError **error)
{
    const mp_scope *scope = tally->scope;
    if (!mp_sql_integer(scope->db, error, "SELECT cpu_hz FROM capture_info"))
        mp_fail(error, "the capture has no CPU samples: record with --cpu 1000");
    if (scope->pool_ids)
        mp_fail(error, "CPU samples belong to no pool");
    g_autoptr(GString) rows = g_string_new(NULL);
    mp_sql_append(rows,
                  "FROM (SELECT 0 AS pool_id, 0 AS tracked, stack_id, callers_id, sum(samples) AS samples"
                  " FROM %s WHERE 1",
                  mp_scope_fits_summary(scope) ? "cpu_totals" : "cpu_ticks");
    mp_where_in(rows, "thread_id", scope->thread_ids);
    mp_where_in(rows, "place_id", scope->zone_node_ids);
    mp_where_window(rows, scope, "time_ns");
    mp_where_callers(rows, scope);
    add_rows(tally, "0", "samples", g_string_append(rows, " GROUP BY stack_id, callers_id) WHERE 1")->str,
             error);
}

static void add_from_verdicts(struct tally *tally, GError **error)
{
    int last_kind = tally->measure == MP_MEASURE_LOST ? MP_LEAK_INDIRECT : MP_LEAK_UNKNOWN;
    g_autoptr(mp_verdicts) verdicts = mp_verdicts_find(tally->scope, MP_NEVER_NS, error);
    for (guint i = 0; verdicts && i < verdicts->parts->len; i++) {
        const struct mp_block_part *part = &g_array_index(verdicts->parts, struct mp_block_part, i);
        g_array_append_vals(tally->totals, &part->total, part->kind <= last_kind);
    }
}

/* `peak` may be NULL, to find it. */
static void add_measure(struct tally *tally, const struct mp_peak *peak, GError **error)
{
    const mp_scope *scope = tally->scope;
    enum mp_measure measure = tally->measure;
    struct mp_peak found;
    if (measure == MP_MEASURE_PEAK) {
        if (peak || mp_peak_find(scope, &found, error))
            add_at_peak(tally, peak ? peak : &found, error);
    } else if (measure == MP_MEASURE_CPU) {
        add_cpu_samples(tally, error);
    } else if ((measure == MP_MEASURE_LOST || measure == MP_MEASURE_LEAKED) &&
               mp_verdicts_need_snapshots(scope, error)) {
        add_from_verdicts(tally, error);
    } else if (mp_scope_fits_summary(scope)) {
        add_from_summary(tally, measures[measure].bytes, measures[measure].count, error);
    } else if (scope->zone_node_ids && !mp_scope_has_window(scope) && is_kept_by_zone(measure)) {
        add_from_zones(tally, error);
    } else {
        struct mp_filter filter = filter_for(scope, measure);
        add_from_blocks(tally, &filter, error);
    }
}

static GArray *end_tally(struct tally *tally, GError **error)
{
    g_autoptr(GArray) totals = tally->totals;
    if (*error)
        return NULL;
    for (guint i = 0; i < totals->len; i++) {
        struct mp_stack_total *total = &g_array_index(totals, struct mp_stack_total, i);
        total->value = mp_measure_is_bytes(tally->measure) ? total->bytes : total->count;
    }
    if (tally->grouping == MP_BY_SITE && !tally->has_one_for_each_site)
        return mp_totals_by_site(totals);
    if (tally->grouping == MP_BY_SITE)
        mp_totals_sort(totals);
    return g_steal_pointer(&totals);
}

static GArray *find_totals(struct tally tally, const struct mp_peak *peak, GError **error)
{
    add_measure(&tally, peak, error);
    return end_tally(&tally, error);
}

GArray *mp_site_totals(const mp_scope *scope, enum mp_measure measure, GError **error)
{
    return find_totals(begin_tally(scope, measure, MP_BY_SITE), NULL, error);
}

GArray *mp_caller_totals(const mp_scope *scope, enum mp_measure measure, GError **error)
{
    return find_totals(begin_tally(scope, measure, MP_BY_CALLERS), NULL, error);
}

GArray *mp_peak_totals(const mp_scope *scope, const struct mp_peak *peak, GError **error)
{
    return find_totals(begin_tally(scope, MP_MEASURE_PEAK, MP_BY_SITE), peak, error);
}

GArray *mp_peak_caller_totals(const mp_scope *scope, const struct mp_peak *peak, GError **error)
{
    return find_totals(begin_tally(scope, MP_MEASURE_PEAK, MP_BY_CALLERS), peak, error);
}

GArray *mp_leading_totals(const mp_scope *scope, enum mp_measure measure, const struct mp_peak *peak,
                          guint count, GError **error)
{
    struct tally tally = begin_tally(scope, measure, MP_BY_SITE);
    tally.leading_count = count;
    return find_totals(tally, peak, error);
}

struct mp_headline mp_totals_headline(const mp_scope *scope, enum mp_measure measure, const GArray *totals)
{
    struct mp_headline headline = {mp_totals_sum(totals), mp_totals_tracked(totals),
                                   scope->pool_ids || measure == MP_MEASURE_LOST ||
                                       measure == MP_MEASURE_LEAKED};
    if (!headline.includes_tracked)
        headline.value = (int64_t)((uint64_t)headline.value - (uint64_t)headline.tracked);
    return headline;
}
