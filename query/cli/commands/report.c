#include <string.h>

#include "query/analysis/pools.h"
#include "query/cli/chart.h"
#include "query/cli/sections.h"

enum { SITE_ROWS = 3, POOL_ROWS = 8, PROBLEM_ROWS = 4, COMMAND_WIDTH = 100 };

struct figures {
    struct mp_peak peak;
    struct mp_amount allocated;
    GArray *pools;
    mp_leaks *leaks;
};

static struct mp_amount sum_pools(const GArray *pools)
{
    struct mp_amount sum = {0, 0};
    for (guint i = 0; i < pools->len; i++)
        mp_amount_add(&sum, g_array_index(pools, struct mp_pool_total, i).total);
    return sum;
}

/* Without filters these are the heap's, to which the program's own allocators add nothing. */
static struct mp_amount sum_allocated(const mp_scope *scope, const GArray *pools, GError **error)
{
    if (!mp_scope_is_everything(scope))
        return sum_pools(pools);
    return (struct mp_amount){mp_sql_integer(scope->db, error, "SELECT sum(total_bytes) FROM processes"),
                              mp_sql_integer(scope->db, error, "SELECT sum(total_count) FROM processes")};
}

static void say_program(sqlite3 *db, GError **error)
{
    g_autoptr(mp_statement) run = mp_sql_prepare(
        db, error,
        "SELECT iif(length(c.command) > %d, substr(c.command, 1, %d) || '…', c.command), state, duration_ns,"
        " (SELECT CASE ending WHEN 'exit' THEN 'exited' || coalesce(' with status ' || exit_code, '')"
        "   WHEN 'signal' THEN 'was killed by signal ' || signal ELSE 'ended' END FROM processes"
        "  WHERE pid = (SELECT pid FROM processes ORDER BY id) ORDER BY id DESC),"
        " (SELECT count(DISTINCT pid) FROM processes), (SELECT count(DISTINCT thread) FROM threads),"
        " (SELECT sum((SELECT max(frame) + 1 FROM all_frames WHERE frame_set = '' AND process_id = p.id))"
        "  FROM processes p) FROM capture c",
        COMMAND_WIDTH, COMMAND_WIDTH);
    if (!mp_sql_next(run, error))
        return;
    const char *state = mp_sql_text(run, 1);
    int64_t processes = sqlite3_column_int64(run, 4), threads = sqlite3_column_int64(run, 5);
    int64_t frames = sqlite3_column_int64(run, 6);
    g_autoptr(GString) counts = g_string_new(NULL);
    if (processes > 1)
        g_string_append_printf(counts, "; %s processes", mp_count(processes).text);
    if (threads > 1)
        g_string_append_printf(counts, "; %s threads", mp_count(threads).text);
    if (frames > 0)
        g_string_append_printf(counts, "; %s frame%s", mp_count(frames).text, mp_plural(frames));
    mp_say(MP_STYLE_HEADING, "%s", mp_sql_text(run, 0));
    mp_say(MP_STYLE_PLAIN, "%s after %s%s",
           strcmp(state, "complete") == 0  ? mp_sql_text(run, 3)
           : strcmp(state, "running") == 0 ? "still running"
                                           : "recording interrupted",
           mp_duration(sqlite3_column_int64(run, 2)).text, counts->str);
}

static void print_problems(sqlite3 *db, GError **error)
{
    int64_t count = mp_sql_integer(db, error, "SELECT count(*) FROM problem_counts");
    g_autoptr(mp_statement) problems = mp_sql_prepare(
        db, error,
        "SELECT count, kind, detail || coalesce(' in ' || function, '') AS detail FROM problem_counts p"
        " LEFT JOIN stacks k ON k.id = p.stack_id ORDER BY count DESC, p.id LIMIT %d",
        PROBLEM_ROWS);
    if (count == 0 || *error)
        return;
    putchar('\n');
    mp_say(MP_STYLE_BAD, "Problems");
    mp_rows_write(stdout, MP_FORMAT_TABLE, problems, error);
    if (count > PROBLEM_ROWS)
        mp_say(MP_STYLE_FAINT, "and %s more (SELECT * FROM problems)", mp_count(count - PROBLEM_ROWS).text);
}

static void print_leaders(const struct mp_invocation *call, const struct figures *figures,
                          enum mp_measure measure, GError **error)
{
    bool at_peak = measure == MP_MEASURE_PEAK;
    g_autoptr(GArray) totals = mp_leading_totals(call->scope, measure, &figures->peak, SITE_ROWS, error);
    if (!totals || totals->len == 0)
        return;
    mp_say_heading(at_peak ? "Largest at the peak" : "Most allocations");
    mp_print_totals(call, totals, measure, at_peak ? figures->peak.bytes : sum_pools(figures->pools).count,
                    error);
}

static void print_screen(const struct mp_invocation *call, const struct figures *figures, GError **error)
{
    struct mp_invocation sites = mp_briefly(call, SITE_ROWS), pools = mp_briefly(call, POOL_ROWS);
    const mp_leaks *leaks = figures->leaks;
    say_program(call->db, error);
    print_problems(call->db, error);
    putchar('\n');
    if (figures->allocated.count == 0 && figures->peak.bytes == 0 && figures->pools->len == 0) {
        mp_say(MP_STYLE_PLAIN, "No allocation was recorded.");
        return;
    }
    mp_say_lost(leaks);
    if (leaks->kinds[MP_LEAK_LOST].blocks > 0 || leaks->kinds[MP_LEAK_INDIRECT].blocks > 0) {
        mp_print_leaks(&sites, leaks, MP_LOST_KINDS, error);
        if (leaks->kinds[MP_LEAK_UNKNOWN].blocks > 0)
            putchar('\n');
    }
    mp_say_unknown(call->scope, leaks, error);
    if (leaks->kinds[MP_LEAK_LOST].blocks == 0 && leaks->kinds[MP_LEAK_UNKNOWN].blocks > 0)
        mp_print_leaks(&sites, leaks, 1U << MP_LEAK_UNKNOWN, error);

    putchar('\n');
    mp_say(MP_STYLE_HEADING, "Peak %s at %s; %s allocation%s of %s in all",
           mp_bytes(figures->peak.bytes).text, mp_duration(figures->peak.time_ns).text,
           mp_count(figures->allocated.count).text, mp_plural(figures->allocated.count),
           mp_bytes(figures->allocated.bytes).text);
    mp_print_heap_chart(call->scope, error);
    putchar('\n');
    mp_print_pools(&pools, figures->pools);
    if (figures->pools->len > POOL_ROWS)
        mp_say(MP_STYLE_FAINT, "and %u more (memprof pools)", figures->pools->len - POOL_ROWS);
    print_leaders(&sites, figures, MP_MEASURE_PEAK, error);
    print_leaders(&sites, figures, MP_MEASURE_COUNT, error);
}

static void print_row(const struct mp_invocation *call, const struct figures *figures, GError **error)
{
    const struct mp_leak_sum *kinds = figures->leaks->kinds;
    g_autoptr(mp_statement) row =
        mp_sql_prepare(call->db, error,
                       "SELECT command, state, duration_ns, lost_events, sample_bytes,"
                       " (SELECT coalesce(sum(count), 0) FROM problem_counts) AS problem_count,"
                       " ? AS peak_bytes, ? AS peak_ns, ? AS total_bytes, ? AS total_count, ? AS lost_bytes,"
                       " ? AS indirect_bytes, ? AS reachable_bytes, ? AS unknown_bytes FROM capture");
    const int64_t values[] = {figures->peak.bytes,
                              figures->peak.time_ns,
                              figures->allocated.bytes,
                              figures->allocated.count,
                              kinds[MP_LEAK_LOST].bytes,
                              kinds[MP_LEAK_INDIRECT].bytes,
                              kinds[MP_LEAK_REACHABLE].bytes,
                              kinds[MP_LEAK_UNKNOWN].bytes};
    for (int i = 0; i < (int)G_N_ELEMENTS(values); i++)
        sqlite3_bind_int64(row, i + 1, values[i]);
    if (row)
        mp_rows_write(stdout, call->format, row, error);
}

static enum mp_status run_report(const struct mp_invocation *call, GError **error)
{
    g_autoptr(GArray) pools = mp_pool_totals(call->scope, error);
    g_autoptr(mp_leaks) leaks = mp_leaks_find(call->scope, NULL, error);
    struct figures figures = {.pools = pools, .leaks = leaks};
    if (!pools || !leaks || !mp_peak_find(call->scope, &figures.peak, error))
        return MP_STATUS_ERROR;
    figures.allocated = sum_allocated(call->scope, pools, error);
    (call->format == MP_FORMAT_TABLE ? print_screen : print_row)(call, &figures, error);
    return MP_STATUS_OK;
}

const struct mp_command mp_command_report = {
    .name = "report",
    .operands = "FILE",
    .summary = "Say what matters on one screen: problems, leaks, the peak and the pools",
    .description = "CSV and JSON hold one row with the main figures.",
    .example = "memprof report app.db",
    .traits = MP_OPENS_CAPTURE | MP_TAKES_FORMAT | MP_TAKES_FILTERS,
    .min_operands = 1,
    .max_operands = 1,
    .run = run_report,
};
