#include "query/analysis/totals.h"

#include "query/analysis/blocks.h"
#include "query/analysis/peak.h"
#include "query/analysis/releases.h"
#include "query/text/error.h"

static const struct {
    const char *name;
    const char *site_columns;    /* bytes and count in site_totals; NULL if it cannot tell */
    const char *account_columns; /* the same, summed over accounts */
} measures[] = {
    [MP_MEASURE_BYTES] = {"bytes", "total_bytes AS bytes, total_count AS count",
                          "sum(a.total_bytes) AS bytes, sum(a.total_count) AS count"},
    [MP_MEASURE_COUNT] = {"count", "total_bytes AS bytes, total_count AS count",
                          "sum(a.total_bytes) AS bytes, sum(a.total_count) AS count"},
    [MP_MEASURE_LIVE] = {"live", "live_bytes AS bytes, live_count AS count",
                         "sum(a.live_bytes) AS bytes, sum(a.live_count) AS count"},
    [MP_MEASURE_LOST] = {"lost", "lost_bytes + indirect_bytes AS bytes, lost_count + indirect_count AS count",
                         NULL},
    [MP_MEASURE_LEAKED] = {"leaked",
                           "live_bytes - reachable_bytes AS bytes, live_count - reachable_count AS count",
                           NULL},
    [MP_MEASURE_PEAK] = {"peak", NULL, NULL},
    [MP_MEASURE_FREED] = {"freed", "total_bytes - live_bytes AS bytes, total_count - live_count AS count",
                          NULL},
    [MP_MEASURE_RETAINED] = {"retained", "live_bytes AS bytes, live_count AS count", NULL},
    [MP_MEASURE_CPU] = {"cpu", NULL, NULL},
};

bool mp_measure_parse(const char *name, enum mp_measure *measure, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(measures); i++) {
        if (g_ascii_strcasecmp(g_ascii_strcasecmp(name, "total") == 0 ? "bytes" : name, measures[i].name) ==
            0) {
            *measure = (enum mp_measure)i;
            return true;
        }
    }
    return mp_fail(
        error, "unknown measure '%s': choose bytes, count, live, lost, leaked, peak, freed, retained or cpu",
        name);
}

const char *mp_measure_name(enum mp_measure measure)
{
    return measures[measure].name;
}

bool mp_measure_is_bytes(enum mp_measure measure)
{
    return measure != MP_MEASURE_COUNT && measure != MP_MEASURE_CPU;
}

const char *mp_measure_column(enum mp_measure measure)
{
    return mp_measure_is_bytes(measure) ? "bytes" : measure == MP_MEASURE_CPU ? "samples" : "count";
}

/* `sql` gives pool_id, stack_id, bytes and count. */
static void add_rows(GArray *totals, sqlite3 *db, const char *sql, GError **error)
{
    g_autoptr(mp_statement) rows =
        mp_sql_prepare(db, error, "SELECT * FROM (%s) WHERE count > 0 OR bytes > 0", sql);
    while (mp_sql_next(rows, error)) {
        struct mp_stack_total total = {.pool_id = sqlite3_column_int64(rows, 0),
                                       .stack_id = sqlite3_column_int64(rows, 1),
                                       .bytes = sqlite3_column_int64(rows, 2),
                                       .count = sqlite3_column_int64(rows, 3)};
        g_array_append_val(totals, total);
    }
}

/* `ending` is what follows the WHERE clause. */
static void add_from_sites(GArray *totals, const mp_scope *scope, const char *columns, const char *ending,
                           GError **error)
{
    g_autoptr(GString) sql = g_string_new(NULL);
    mp_sql_append(sql, "SELECT pool_id, stack_id, %s FROM site_totals WHERE 1", columns);
    mp_where_sites(sql, scope);
    add_rows(totals, scope->db, g_string_append(sql, ending)->str, error);
}

static void add_from_accounts(GArray *totals, const mp_scope *scope, const char *columns, GError **error)
{
    g_autoptr(GString) sql = g_string_new(NULL);
    mp_sql_append(
        sql, "SELECT pool_id, stack_id, %s FROM accounts a JOIN site_totals s ON s.id = a.site_id WHERE 1",
        columns);
    mp_where_sites(sql, scope);
    mp_where_in(sql, "place_id", scope->place_ids);
    add_rows(totals, scope->db, g_string_append(sql, " GROUP BY s.id")->str, error);
}

static bool counts_for(mp_blocks *blocks, const mp_scope *scope, enum mp_measure measure)
{
    if (measure == MP_MEASURE_LOST)
        return mp_block_leak_kind(blocks) <= MP_LEAK_INDIRECT;
    if (measure == MP_MEASURE_LEAKED)
        return mp_block_leak_kind(blocks) != MP_LEAK_REACHABLE;
    return measure != MP_MEASURE_PEAK || scope->pool_ids || !blocks->account->tracked;
}

static void add_block(GArray *totals, const mp_blocks *blocks, struct mp_amount amount)
{
    struct mp_stack_total *total = MP_BLOCK_SITE_SLOT(blocks, totals, struct mp_stack_total);
    total->pool_id = blocks->account->pool_id;
    total->stack_id = blocks->account->stack_id;
    mp_add(&total->bytes, amount.bytes);
    mp_add(&total->count, amount.count);
}

static void drop_empty(GArray *totals)
{
    for (guint i = totals->len; i-- > 0;) {
        if (g_array_index(totals, struct mp_stack_total, i).count == 0)
            g_array_remove_index_fast(totals, i);
    }
}

/* `totals` is empty. */
static void add_from_blocks(GArray *totals, const mp_scope *scope, enum mp_measure measure,
                            const struct mp_filter *filter, GError **error)
{
    g_autoptr(mp_blocks) blocks = mp_blocks_begin(scope, filter, error);
    while (mp_blocks_next(blocks)) {
        if (counts_for(blocks, scope, measure))
            add_block(totals, blocks, mp_block_amount(blocks));
    }
    drop_empty(totals);
}

/*
 * Only a realloc ends a block at the very time of an allocation: its own, or that of another thread that got
 * the old address first. Either way, the freeing thread's next block is the new one.
 */
static void add_reallocs_from_blocks(GArray *totals, const mp_scope *scope, GError **error)
{
    struct mp_filter filter = mp_filter_all();
    mp_filter_narrow(&filter, MP_ALLOCATION_ALLOC_NS, 0, scope->to_ns - 1);
    mp_filter_narrow(&filter, MP_ALLOCATION_FREE_NS, scope->from_ns, MP_NEVER_NS);
    g_autoptr(mp_releases) queue = mp_releases_new();
    g_autoptr(GHashTable) old_sizes = g_hash_table_new(NULL, NULL); /* by the thread that is in a realloc */
    g_autoptr(mp_blocks) blocks = mp_blocks_begin(scope, &filter, error);
    while (mp_blocks_next_any(blocks)) {
        int64_t now_ns = mp_block_get(blocks, MP_ALLOCATION_ALLOC_NS);
        int64_t free_ns = mp_block_get(blocks, MP_ALLOCATION_FREE_NS);
        int64_t size = mp_block_get(blocks, MP_ALLOCATION_SIZE);
        for (struct mp_release old; mp_releases_pop(queue, now_ns, &old);) {
            if (old.time_ns == now_ns)
                g_hash_table_insert(old_sizes, old.owner, GSIZE_TO_POINTER(old.bytes));
        }
        void *thread = GSIZE_TO_POINTER(mp_block_get(blocks, MP_ALLOCATION_THREAD_ID)), *old_size;
        if (g_hash_table_size(old_sizes) > 0 &&
            g_hash_table_steal_extended(old_sizes, thread, NULL, &old_size) && blocks->chosen &&
            (int64_t)GPOINTER_TO_SIZE(old_size) < size)
            add_block(totals, blocks, (struct mp_amount){(int64_t)GPOINTER_TO_SIZE(old_size), 1});
        if (free_ns < scope->to_ns)
            mp_releases_push(
                queue,
                (struct mp_release){free_ns, size,
                                    GSIZE_TO_POINTER(mp_block_get(blocks, MP_ALLOCATION_FREE_THREAD_ID))});
    }
    drop_empty(totals);
}

static struct mp_filter filter_for(const mp_scope *scope, enum mp_measure measure)
{
    struct mp_filter filter =
        mp_filter_window(scope, measure == MP_MEASURE_FREED ? MP_ALLOCATION_FREE_NS : MP_ALLOCATION_ALLOC_NS);
    if (measure == MP_MEASURE_RETAINED)
        mp_filter_narrow(&filter, MP_ALLOCATION_FREE_NS, scope->to_ns, MP_NEVER_NS);
    if (measure == MP_MEASURE_LIVE || measure == MP_MEASURE_LOST || measure == MP_MEASURE_LEAKED)
        mp_filter_narrow(&filter, MP_ALLOCATION_FREE_NS, MP_NEVER_NS, MP_NEVER_NS);
    return filter;
}

static void add_at_peak(GArray *totals, const mp_scope *scope, const struct mp_peak *peak, const char *ending,
                        GError **error)
{
    if (peak->summary_id < 0) {
        struct mp_filter filter = mp_filter_all();
        mp_filter_live_at(&filter, peak->time_ns);
        add_from_blocks(totals, scope, MP_MEASURE_PEAK, &filter, error);
        return;
    }
    /* As sites.bytes_at_peak and bytes_at_pool_peak, without that view's joins. */
    g_autoptr(GString) columns = g_string_new(NULL);
    mp_sql_append(
        columns,
        "CASE WHEN %s THEN 0 WHEN changed_ns <= %lld THEN held_bytes ELSE %s END AS bytes, -1 AS count",
        peak->summary_id ? "0" : "tracked", (long long)peak->time_ns,
        peak->summary_id ? "saved_at_pool_peak" : "saved_at_peak");
    add_from_sites(totals, scope, columns->str, ending, error);
}

static void add_cpu_samples(GArray *totals, const mp_scope *scope, GError **error)
{
    if (!mp_sql_integer(scope->db, error, "SELECT cpu_hz FROM capture_info"))
        mp_fail(error, "the capture has no CPU samples: record with --cpu 1000");
    if (scope->pool_ids)
        mp_fail(error, "CPU samples belong to no pool");
    g_autoptr(GString) sql = g_string_new(NULL);
    mp_sql_append(sql, "SELECT 0, stack_id, 0 AS bytes, %s WHERE 1",
                  mp_scope_fits_sites(scope) ? "samples AS count FROM cpu_totals"
                                             : "sum(samples) AS count FROM cpu_ticks");
    mp_where_in(sql, "thread_id", scope->thread_ids);
    mp_where_in(sql, "place_id", scope->place_ids);
    mp_where_in(sql, "stack_id", scope->stack_ids);
    mp_where_window(sql, scope, "time_ns");
    add_rows(totals, scope->db, g_string_append(sql, " GROUP BY stack_id")->str, error);
}

static int largest_first(const void *left, const void *right)
{
    const struct mp_stack_total *a = left, *b = right;
    if (a->value != b->value)
        return MP_COMPARE(b->value, a->value);
    return a->stack_id != b->stack_id ? MP_COMPARE(a->stack_id, b->stack_id)
                                      : MP_COMPARE(a->pool_id, b->pool_id);
}

static GArray *rank(GArray *totals, enum mp_measure measure, GError **error)
{
    if (*error) {
        g_array_unref(totals);
        return NULL;
    }
    for (guint i = 0; i < totals->len; i++) {
        struct mp_stack_total *total = &g_array_index(totals, struct mp_stack_total, i);
        total->value = mp_measure_is_bytes(measure) ? total->bytes : total->count;
    }
    g_array_sort(totals, largest_first);
    return totals;
}

GArray *mp_peak_totals(const mp_scope *scope, const struct mp_peak *peak, GError **error)
{
    GArray *totals = g_array_new(FALSE, TRUE, sizeof(struct mp_stack_total));
    add_at_peak(totals, scope, peak, "", error);
    return rank(totals, MP_MEASURE_PEAK, error);
}

GArray *mp_stack_totals(const mp_scope *scope, enum mp_measure measure, GError **error)
{
    if (measure == MP_MEASURE_PEAK) {
        struct mp_peak peak;
        return mp_peak_find(scope, &peak, error) ? mp_peak_totals(scope, &peak, error) : NULL;
    }
    GArray *totals = g_array_new(FALSE, TRUE, sizeof(struct mp_stack_total));
    if (measure == MP_MEASURE_CPU) {
        add_cpu_samples(totals, scope, error);
    } else if (mp_scope_fits_sites(scope)) {
        add_from_sites(totals, scope, measures[measure].site_columns, "", error);
    } else if (scope->place_ids && !mp_scope_has_window(scope) && measures[measure].account_columns) {
        add_from_accounts(totals, scope, measures[measure].account_columns, error);
    } else {
        struct mp_filter filter = filter_for(scope, measure);
        add_from_blocks(totals, scope, measure, &filter, error);
    }
    return rank(totals, measure, error);
}

GArray *mp_leading_totals(const mp_scope *scope, enum mp_measure measure, const struct mp_peak *peak,
                          guint count, GError **error)
{
    if (measure != MP_MEASURE_PEAK && !(mp_scope_fits_sites(scope) && measures[measure].site_columns))
        return mp_stack_totals(scope, measure, error);
    GArray *totals = g_array_new(FALSE, TRUE, sizeof(struct mp_stack_total));
    g_autofree char *ending =
        g_strdup_printf(" ORDER BY %s DESC LIMIT %u", mp_measure_column(measure), count);
    if (measure == MP_MEASURE_PEAK)
        add_at_peak(totals, scope, peak, ending, error);
    else
        add_from_sites(totals, scope, measures[measure].site_columns, ending, error);
    return rank(totals, measure, error);
}

GArray *mp_realloc_totals(const mp_scope *scope, GError **error)
{
    GArray *totals = g_array_new(FALSE, TRUE, sizeof(struct mp_stack_total));
    if (mp_scope_fits_sites(scope))
        add_from_sites(totals, scope, "realloc_bytes AS bytes, realloc_count AS count", "", error);
    else
        add_reallocs_from_blocks(totals, scope, error);
    return rank(totals, MP_MEASURE_BYTES, error);
}

int64_t mp_totals_sum(const GArray *totals)
{
    int64_t sum = 0;
    for (guint i = 0; i < totals->len; i++)
        mp_add(&sum, g_array_index(totals, struct mp_stack_total, i).value);
    return sum;
}

GHashTable *mp_totals_by_pool(const GArray *totals)
{
    GHashTable *sums = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    for (guint i = 0; totals && i < totals->len; i++) {
        const struct mp_stack_total *total = &g_array_index(totals, struct mp_stack_total, i);
        void *key = GSIZE_TO_POINTER(total->pool_id);
        if (!g_hash_table_contains(sums, key))
            g_hash_table_insert(sums, key, g_new0(struct mp_amount, 1));
        mp_amount_add(g_hash_table_lookup(sums, key), (struct mp_amount){total->bytes, total->count});
    }
    return sums;
}

struct mp_amount mp_pool_amount(GHashTable *sums, int64_t pool_id)
{
    const struct mp_amount *sum = g_hash_table_lookup(sums, GSIZE_TO_POINTER(pool_id));
    return sum ? *sum : (struct mp_amount){0, 0};
}
