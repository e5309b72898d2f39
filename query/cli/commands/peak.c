#include "query/analysis/peak.h"
#include "query/cli/sections.h"
#include "query/cli/site_list.h"

static gboolean wants_moments;

static const GOptionEntry options[] = {
    {"moments", 0, 0, G_OPTION_ARG_NONE, &wants_moments,
     "Print only the moments of the overall peak and of each pool's", NULL},
    {0},
};

enum { MOMENT_FRAME, MOMENT_ZONE, MOMENT_THREAD, MOMENT_SIZE, MOMENT_POOL_ID, MOMENT_STACK_ID };

/* One row about the allocation that set a peak; all NULL if a window began at its peak. */
static mp_statement *read_moment(sqlite3 *db, const struct mp_peak *peak, GError **error)
{
    g_autoptr(GString) source = g_string_new(NULL);
    if (peak->summary_id >= 0)
        mp_sql_append(source, "peaks WHERE pool_id = %lld", (long long)peak->summary_id);
    else
        mp_sql_append(source, "allocations WHERE id = %lld", (long long)peak->allocation_id);
    mp_statement *moment = mp_sql_prepare(
        db, error,
        "SELECT m.frame, z.path, t.thread, m.size, s.pool_id, s.stack_id FROM (SELECT 1)"
        " LEFT JOIN (SELECT frame, size, thread_id, account_id FROM %s) m"
        " LEFT JOIN accounts a ON a.id = m.account_id LEFT JOIN site_totals s ON s.id = a.site_id"
        " LEFT JOIN zone_places z ON z.id = a.place_id LEFT JOIN threads t ON t.id = m.thread_id",
        source->str);
    mp_sql_next(moment, error);
    return moment;
}

static void finish_with_site(mp_site_list *list, mp_statement *moment)
{
    mp_site_list_add(list, sqlite3_column_int64(moment, MOMENT_POOL_ID),
                     sqlite3_column_int64(moment, MOMENT_STACK_ID));
}

static void print_cause(const struct mp_invocation *call, const struct mp_peak *peak, GError **error)
{
    g_autoptr(mp_statement) moment = read_moment(call->db, peak, error);
    g_autoptr(GString) line = g_string_new(NULL);
    g_string_printf(line, "Peak: %s (%s bytes) at %s", mp_bytes(peak->bytes).text, mp_count(peak->bytes).text,
                    mp_duration(peak->time_ns).text);
    const char *labels[] = {
        [MOMENT_FRAME] = "in frame", [MOMENT_ZONE] = "in zone", [MOMENT_THREAD] = "on thread"};
    for (int column = MOMENT_FRAME; column <= MOMENT_THREAD; column++) {
        if (*mp_sql_text(moment, column))
            g_string_append_printf(line, ", %s %s", labels[column], mp_sql_text(moment, column));
    }
    mp_say(MP_STYLE_HEADING, "%s%s", line->str, peak->allocation_id ? "" : ", as the window began");
    if (!peak->allocation_id)
        return;
    mp_say_heading("The allocation that set it");
    g_autoptr(mp_site_list) list = mp_site_list_begin(call, MP_COLUMNS("size"), error);
    mp_rows_column(list->rows, moment, MOMENT_SIZE);
    finish_with_site(list, moment);
}

static void add_moment(const struct mp_invocation *call, mp_site_list *list, const struct mp_peak *peak,
                       GError **error)
{
    g_autoptr(mp_statement) moment = read_moment(call->db, peak, error);
    mp_rows_integer(list->rows, peak->bytes);
    mp_rows_integer(list->rows, peak->time_ns);
    for (int column = MOMENT_FRAME; column <= MOMENT_SIZE; column++)
        mp_rows_column(list->rows, moment, column);
    finish_with_site(list, moment);
}

struct pool_peak {
    char *name;
    const struct mp_peak *peak;
    int64_t bytes_at_peak;
    bool is_tracked; /* some of its blocks are of the program's own allocator */
};

static void clear_pool_peak(void *element)
{
    g_free(((struct pool_peak *)element)->name);
}

static int highest_first(const void *left, const void *right)
{
    const struct pool_peak *a = left, *b = right;
    return MP_COMPARE(b->peak->bytes, a->peak->bytes);
}

/* `peaks` is from mp_pool_peaks, and `totals` what made up the overall peak. */
static GArray *rank_pools(sqlite3 *db, GHashTable *peaks, const GArray *totals, GError **error)
{
    g_autoptr(GHashTable) shares = mp_totals_by_pool(totals);
    GArray *pools = g_array_new(FALSE, FALSE, sizeof(struct pool_peak));
    g_array_set_clear_func(pools, clear_pool_peak);
    g_autoptr(mp_statement) row = mp_sql_prepare(
        db, error,
        "SELECT id, pool, iif(%d, id IN (SELECT pool_id FROM site_totals WHERE tracked), 0) FROM pool_totals",
        g_hash_table_size(shares) < g_hash_table_size(peaks));
    while (mp_sql_next(row, error)) {
        int64_t id = sqlite3_column_int64(row, 0);
        struct pool_peak pool = {.peak = g_hash_table_lookup(peaks, GSIZE_TO_POINTER(id)),
                                 .bytes_at_peak = mp_pool_amount(shares, id).bytes,
                                 .is_tracked = sqlite3_column_int(row, 2)};
        if (pool.peak) {
            pool.name = g_strdup(mp_sql_text(row, 1));
            g_array_append_val(pools, pool);
        }
    }
    g_array_sort(pools, highest_first);
    return pools;
}

static void print_moments(const struct mp_invocation *call, const struct mp_peak *overall,
                          const GArray *pools, GError **error)
{
    g_autoptr(mp_site_list) list = mp_site_list_begin(
        call, MP_COLUMNS("peak_of", "peak_bytes", "peak_ns", "frame", "zone", "thread", "size"), error);
    if (overall->bytes > 0 && !call->scope->pool_ids) {
        mp_rows_text(list->rows, call->format == MP_FORMAT_TABLE ? "(all)" : NULL);
        add_moment(call, list, overall, error);
    }
    for (guint i = 0; i < MIN(pools->len, call->limit); i++) {
        const struct pool_peak *pool = &g_array_index(pools, struct pool_peak, i);
        mp_rows_text(list->rows, pool->name);
        add_moment(call, list, pool->peak, error);
    }
}

static void print_pools(const struct mp_invocation *call, const struct mp_peak *overall, const GArray *pools,
                        GError **error)
{
    mp_say_heading("Pools at that moment, and their own peaks (--pool NAME explains one)");
    struct mp_rows *rows = mp_rows_begin(
        stdout, call->format,
        MP_COLUMNS("pool", "then_bytes", "share", "own_peak_bytes", "at_ns", "in_frame", "in_zone"));
    for (guint i = 0; i < MIN(pools->len, call->limit); i++) {
        const struct pool_peak *pool = &g_array_index(pools, struct pool_peak, i);
        g_autoptr(mp_statement) moment = read_moment(call->db, pool->peak, error);
        mp_rows_text(rows, pool->name);
        if (pool->is_tracked && pool->bytes_at_peak == 0 && !call->scope->pool_ids) {
            mp_rows_text(rows, "not heap");
            mp_rows_null(rows);
        } else {
            mp_rows_integer(rows, pool->bytes_at_peak);
            mp_rows_real(rows, mp_share(pool->bytes_at_peak, overall->bytes));
        }
        mp_rows_integer(rows, pool->peak->bytes);
        mp_rows_integer(rows, pool->peak->time_ns);
        mp_rows_column(rows, moment, MOMENT_FRAME);
        mp_rows_column(rows, moment, MOMENT_ZONE);
    }
    mp_rows_end(rows);
    mp_say_omitted(call, pools->len, "pool");
}

static enum mp_status run_peak(const struct mp_invocation *call, GError **error)
{
    struct mp_peak peak;
    g_autoptr(GArray) totals =
        mp_peak_find(call->scope, &peak, error) ? mp_peak_totals(call->scope, &peak, error) : NULL;
    if (!totals)
        return MP_STATUS_ERROR;
    if (call->format != MP_FORMAT_TABLE && !wants_moments) {
        mp_print_totals(call, totals, MP_MEASURE_PEAK, peak.bytes, error);
        return MP_STATUS_OK;
    }
    g_autoptr(GHashTable) peaks = mp_pool_peaks(call->scope, error);
    g_autoptr(GArray) pools = rank_pools(call->db, peaks, totals, error);
    if (wants_moments) {
        print_moments(call, &peak, pools, error);
    } else if (peak.bytes == 0) {
        mp_say(MP_STYLE_PLAIN, "No heap memory was held.");
    } else {
        print_cause(call, &peak, error);
        if (pools->len > 1)
            print_pools(call, &peak, pools, error);
        mp_say_heading("What it was made of");
        mp_print_totals(call, totals, MP_MEASURE_PEAK, peak.bytes, error);
    }
    return MP_STATUS_OK;
}

const struct mp_command mp_command_peak = {
    .name = "peak",
    .operands = "FILE",
    .summary = "Explain the moment at which the most memory was held",
    .description =
        "With filters it finds the peak of the chosen blocks. CSV and JSON list what the peak was\n"
        "made of; the rows add up to it exactly.",
    .example = "memprof peak app.db\nmemprof peak app.db --pool image --from frame:100",
    .options = options,
    .traits = MP_ANALYSIS | MP_PRINTS_STACKS,
    .min_operands = 1,
    .max_operands = 1,
    .run = run_peak,
};
