#include "query/cli/pool_rows.h"
#include "query/cli/sections.h"
#include "query/cli/site_list.h"

static gboolean wants_moments;

static const GOptionEntry options[] = {
    {"moments", 0, 0, G_OPTION_ARG_NONE, &wants_moments,
     "Print only the moments of the overall peak and of each pool's", NULL},
    {0},
};

/* Completes a row with the very stack of the allocation, among those of its site. */
static void add_stack(mp_site_list *list, const mp_peak_moment *moment)
{
    struct mp_stack_total one = {.pool_id = moment->pool_id,
                                 .stack_id = moment->stack_id,
                                 .callers_id = moment->callers_id,
                                 .value = 1};
    g_autoptr(GArray) totals = g_array_append_val(g_array_new(FALSE, FALSE, sizeof one), one);
    g_autoptr(mp_site_callers) callers = mp_site_callers_new(totals);
    mp_site_list_add_via(list, moment->pool_id, moment->stack_id, callers);
}

static void print_cause(const struct mp_invocation *call, const struct mp_peak *peak, GError **error)
{
    g_autoptr(mp_peak_moment) moment = mp_peak_moment_read(call->db, peak, error);
    g_autoptr(GString) line = g_string_new(NULL);
    g_string_printf(line, "Peak: %s (%s bytes) at %s", mp_bytes(peak->bytes).text, mp_count(peak->bytes).text,
                    mp_duration(peak->time_ns).text);
    if (moment->frame >= 0)
        g_string_append_printf(line, ", in frame %" G_GINT64_FORMAT, moment->frame);
    if (moment->zone_path)
        g_string_append_printf(line, ", in zone %s", moment->zone_path);
    if (moment->thread)
        g_string_append_printf(line, ", on thread %" G_GINT64_FORMAT, moment->thread);
    mp_say(MP_STYLE_HEADING, "%s%s", line->str, peak->allocation_id ? "" : ", as the window began");
    if (!peak->allocation_id)
        return;
    mp_say_heading("The allocation that set it");
    g_autoptr(mp_site_list) list = mp_site_list_begin_with_callers(call, MP_COLUMNS("size"), error);
    mp_rows_integer(list->rows, moment->size);
    add_stack(list, moment);
}

static void write_if(struct mp_rows *rows, bool is_known, int64_t value)
{
    if (is_known)
        mp_rows_integer(rows, value);
    else
        mp_rows_null(rows);
}

/* Four cells: its bytes, time, frame and zone. */
static void write_moment(const struct mp_invocation *call, struct mp_rows *rows, const struct mp_peak *peak,
                         const mp_peak_moment *moment)
{
    mp_rows_peak(rows, call->format, peak);
    write_if(rows, peak->bytes != MP_UNKNOWN_PEAK, peak->time_ns);
    write_if(rows, moment->frame >= 0, moment->frame);
    mp_rows_text(rows, moment->zone_path);
}

static void add_moment(const struct mp_invocation *call, mp_site_list *list, const char *name,
                       const struct mp_peak *peak, GError **error)
{
    g_autoptr(mp_peak_moment) moment = mp_peak_moment_read(call->db, peak, error);
    mp_rows_text(list->rows, name);
    write_moment(call, list->rows, peak, moment);
    write_if(list->rows, moment->thread != 0, moment->thread);
    write_if(list->rows, peak->allocation_id != 0, moment->size);
    add_stack(list, moment);
}

static void print_moments(const struct mp_invocation *call, const struct mp_peak *whole, const GArray *pools,
                          GError **error)
{
    g_autoptr(mp_site_list) list = mp_site_list_begin(
        call, MP_COLUMNS("peak_of", "peak_bytes", "peak_ns", "frame", "zone", "thread", "size"), error);
    if (whole->bytes > 0 && !call->scope->pool_ids)
        add_moment(call, list, call->format == MP_FORMAT_TABLE ? "(all)" : NULL, whole, error);
    for (guint i = 0; i < MIN(pools->len, call->limit); i++) {
        const struct mp_pool_total *pool = &g_array_index(pools, struct mp_pool_total, i);
        add_moment(call, list, pool->name, &pool->peak, error);
    }
}

/* `totals` is what the whole peak was made of. */
static void print_pools(const struct mp_invocation *call, const struct mp_peak *whole, const GArray *pools,
                        const GArray *totals, GError **error)
{
    g_autoptr(GHashTable) shares = mp_totals_by_pool(totals);
    mp_say_heading("Pools at that moment, and their own peaks (--pool NAME explains one)");
    struct mp_rows *rows = mp_rows_begin(
        stdout, call->format,
        MP_COLUMNS("pool", "then_bytes", "share", "own_peak_bytes", "at_ns", "in_frame", "in_zone"));
    for (guint i = 0; i < MIN(pools->len, call->limit); i++) {
        const struct mp_pool_total *pool = &g_array_index(pools, struct mp_pool_total, i);
        int64_t bytes = mp_pool_amount(shares, pool->id).bytes;
        mp_rows_pool_name(rows, call->format, pool);
        if (pool->tracked_share == MP_TRACKED_ALL && !call->scope->pool_ids) {
            mp_rows_text(rows, "not heap");
            mp_rows_null(rows);
        } else {
            mp_rows_integer(rows, bytes);
            mp_rows_real(rows, mp_share(bytes, whole->bytes));
        }
        g_autoptr(mp_peak_moment) moment = mp_peak_moment_read(call->db, &pool->peak, error);
        write_moment(call, rows, &pool->peak, moment);
    }
    mp_rows_end(rows);
    mp_say_omitted(call, pools->len, "pool");
}

static void explain(const struct mp_invocation *call, const struct mp_peak *peak, const GArray *pools,
                    GError **error)
{
    g_autoptr(GArray) totals = mp_peak_caller_totals(call->scope, peak, error);
    if (!totals)
        return;
    if (call->format != MP_FORMAT_TABLE) {
        mp_print_peak_sites(call, peak, totals, error);
        return;
    }
    if (peak->bytes == 0)
        mp_say(MP_STYLE_PLAIN, "No heap memory was held.");
    else
        print_cause(call, peak, error);
    if (pools->len > (peak->bytes > 0))
        print_pools(call, peak, pools, totals, error);
    if (peak->bytes > 0) {
        mp_say_heading("What it was made of");
        mp_print_peak_sites(call, peak, totals, error);
    }
}

static enum mp_status run_peak(const struct mp_invocation *call, GError **error)
{
    bool lists_pools = wants_moments || call->format == MP_FORMAT_TABLE;
    g_autoptr(mp_peaks) peaks =
        mp_peaks_find(call->scope, MP_PEAK_OF_WHOLE | (lists_pools ? MP_PEAKS_OF_POOLS : 0), error);
    g_autoptr(GArray) pools = mp_pools_by_peak(call->scope, peaks, error);
    if (!pools)
        return MP_STATUS_ERROR;
    if (wants_moments)
        print_moments(call, &peaks->whole, pools, error);
    else if (mp_peak_require_known(&peaks->whole, error))
        explain(call, &peaks->whole, pools, error);
    mp_notice_undecided(call->scope, MP_MEASURE_PEAK, error);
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
    .traits = MP_ANALYSIS | MP_PRINTS_STACKS | MP_WEIGHS_CUT_STACKS,
    .min_operands = 1,
    .max_operands = 1,
    .run = run_peak,
};
