#include "query/analysis/capture_facts.h"
#include "query/analysis/problems.h"
#include "query/analysis/processes.h"
#include "query/analysis/snapshot_blocks.h"
#include "query/cli/chart.h"
#include "query/cli/holder_rows.h"
#include "query/cli/pool_rows.h"
#include "query/cli/resident_section.h"
#include "query/cli/sections.h"
#include "query/cli/snapshot_section.h"

enum { SITE_ROWS = 3, POOL_ROWS = 8, PROBLEM_ROWS = 4, COMMAND_WIDTH = 100 };

static void append_count(GString *line, int64_t count, int64_t least, const char *one, const char *several)
{
    if (count >= least)
        g_string_append_printf(line, "; %s %s", mp_count(count).text, count == 1 ? one : several);
}

static void say_program(sqlite3 *db, GError **error)
{
    struct mp_capture_facts facts = mp_capture_facts_read(db, error);
    g_autofree char *command = mp_capture_command(db, COMMAND_WIDTH, error);
    g_autoptr(GArray) processes = mp_processes_read(db, NULL, error);
    const struct mp_process_info *first = mp_process_of_command(processes);
    g_autofree char *ending = first ? mp_process_describe_ending(first) : g_strdup("ended");
    g_autoptr(GString) counts = g_string_new(NULL);
    append_count(counts, mp_processes_count(db, error), 2, "process", "processes");
    append_count(counts, mp_threads_count(db, error), 2, "thread", "threads");
    append_count(counts, mp_capture_frame_count(db, error), 1, "frame", "frames");
    mp_say(MP_STYLE_HEADING, "%s", command);
    mp_say(MP_STYLE_PLAIN, "%s after %s%s",
           facts.state == MP_CAPTURE_COMPLETE  ? ending
           : facts.state == MP_CAPTURE_RUNNING ? "still running"
                                               : "recording interrupted",
           mp_duration(facts.duration_ns).text, counts->str);
}

static void print_problems(sqlite3 *db, GError **error)
{
    g_autoptr(mp_problem_list) problems = mp_problem_list_read(db, PROBLEM_ROWS, error);
    if (problems->rows->len == 0)
        return;
    putchar('\n');
    mp_say(MP_STYLE_BAD, "Problems");
    struct mp_rows *rows = mp_rows_begin(stdout, MP_FORMAT_TABLE, MP_COLUMNS("count", "kind", "detail"));
    for (guint i = 0; i < problems->rows->len; i++) {
        const struct mp_problem_info *problem = &g_array_index(problems->rows, struct mp_problem_info, i);
        g_autofree char *detail =
            g_strconcat(problem->detail, *problem->function ? " (" : NULL, problem->function, ")", NULL);
        mp_rows_integer(rows, problem->count);
        mp_rows_text(rows, problem->kind);
        mp_rows_text(rows, detail);
    }
    mp_rows_end(rows);
    if (problems->row_count > PROBLEM_ROWS)
        mp_say(MP_STYLE_FAINT, "and %s more (SELECT * FROM problems)",
               mp_count(problems->row_count - PROBLEM_ROWS).text);
}

static void print_leaks(const struct mp_invocation *call, const mp_leaks *leaks, bool has_blind_spot,
                        GError **error)
{
    struct mp_invocation sites = mp_briefly(call, SITE_ROWS);
    bool has_lost = leaks->kinds[MP_LEAK_LOST].blocks > 0 || leaks->kinds[MP_LEAK_INDIRECT].blocks > 0;
    bool has_unknown = leaks->kinds[MP_LEAK_UNKNOWN].blocks > 0;
    mp_leak_section_say_source(call, leaks);
    mp_leak_section_say_lost(call->scope, leaks, has_blind_spot, error);
    if (has_lost)
        mp_leak_section_list(&sites, leaks, MP_LOST_KINDS, error);
    g_autofree char *contained = mp_leak_sum_describe(leaks->kinds[MP_LEAK_CONTAINED]);
    if (leaks->kinds[MP_LEAK_CONTAINED].blocks > 0)
        mp_say(MP_STYLE_PLAIN, "Tracked blocks inside the lost ones: %s", contained);
    if (has_lost && has_unknown)
        putchar('\n');
    mp_leak_section_say_unknown(call->scope, leaks, error);
    if (!has_lost && has_unknown)
        mp_leak_section_list(&sites, leaks, 1U << MP_LEAK_UNKNOWN, error);
    mp_leak_section_say_younger(leaks);
    mp_leak_section_say_suppressed(call, leaks, error);
}

static void say_heap(const mp_heap_totals *totals)
{
    struct mp_amount allocated = totals->heap.allocated;
    g_autofree char *peak = totals->peak.bytes == MP_UNKNOWN_PEAK
                                ? g_strdup("unknown")
                                : g_strdup_printf("%s at %s", mp_bytes(totals->peak.bytes).text,
                                                  mp_duration(totals->peak.time_ns).text);
    mp_say(MP_STYLE_HEADING, "Peak %s; %s allocation%s of %s in all", peak, mp_count(allocated.count).text,
           mp_plural(allocated.count), mp_bytes(allocated.bytes).text);
    mp_say_live(totals);
}

static void print_largest(const struct mp_invocation *call, const struct mp_peak *peak, GError **error)
{
    g_autoptr(GArray) totals = peak->bytes > 0 ? mp_peak_caller_totals(call->scope, peak, error) : NULL;
    if (!totals)
        return;
    struct mp_invocation sites = mp_briefly(call, SITE_ROWS);
    mp_say_heading("Largest at the peak");
    mp_print_peak_sites(&sites, peak, totals, error);
}

static void print_busiest(const struct mp_invocation *call, const mp_heap_totals *heap, GError **error)
{
    g_autoptr(GArray) totals = heap->sites
                                   ? g_array_copy(heap->sites)
                                   : mp_leading_totals(call->scope, MP_MEASURE_COUNT, NULL, SITE_ROWS, error);
    if (!totals || totals->len == 0)
        return;
    int64_t count = heap->heap.allocated.count;
    mp_add(&count, heap->includes_tracked ? 0 : heap->tracked.allocated.count);
    struct mp_invocation sites = mp_briefly(call, SITE_ROWS);
    mp_say_heading("Most allocations");
    mp_print_totals(&sites, totals, MP_MEASURE_COUNT, count, error);
}

/* Of the process with the largest heap. */
static void print_holders(const struct mp_invocation *call, GError **error)
{
    g_autoptr(mp_snapshot_choice) choice = mp_snapshots_latest(call->scope, error);
    /* Threads and windows need the snapshot's single blocks, which take long and may have been dropped. */
    if (choice->pairs->len == 0 || mp_snapshots_need_events(call->scope, error))
        return;
    g_autoptr(mp_holder_tree) tree = mp_holder_tree_build(call->scope, mp_snapshot_pair_at(choice, 0), error);
    if (*error || !tree->top.first_child)
        return;
    g_autofree char *snapshot = mp_snapshot_describe(mp_snapshot_pair_at(choice, 0)->now);
    g_autofree char *heading = g_strconcat("Largest holders in ", snapshot, NULL);
    struct mp_invocation roots = mp_briefly(call, SITE_ROWS);
    mp_say_heading(heading);
    mp_print_holder_table(&roots, tree, error);
}

static void print_screen(const struct mp_invocation *call, const mp_heap_totals *totals,
                         const mp_leaks *leaks, GError **error)
{
    say_program(call->db, error);
    print_problems(call->db, error);
    putchar('\n');
    bool has_blind_spot = mp_say_blind_spot(call, error);
    if (totals->pools->len == 0) {
        mp_say(MP_STYLE_PLAIN, "No allocation was recorded.");
        mp_print_resident_briefly(call->scope, error);
        return;
    }
    print_leaks(call, leaks, has_blind_spot, error);
    putchar('\n');
    say_heap(totals);
    mp_print_heap_chart(call->scope, totals);
    mp_print_resident_briefly(call->scope, error);
    putchar('\n');
    struct mp_invocation pools = mp_briefly(call, POOL_ROWS);
    mp_print_pools(&pools, totals->pools);
    if (totals->pools->len > POOL_ROWS)
        mp_say(MP_STYLE_FAINT, "and %u more (memprof pools)", totals->pools->len - POOL_ROWS);
    print_holders(call, error);
    print_largest(call, &totals->peak, error);
    print_busiest(call, totals, error);
}

static void print_row(const struct mp_invocation *call, const mp_heap_totals *totals, const mp_leaks *leaks,
                      GError **error)
{
    struct mp_capture_facts facts = mp_capture_facts_read(call->db, error);
    g_autofree char *command = mp_capture_command(call->db, 0, error);
    g_autoptr(mp_problem_list) problems = mp_problem_list_read(call->db, 1, error);
    g_autoptr(GArray) resident = mp_resident_read(call->scope, error);
    const struct mp_resident_process *largest = mp_resident_largest(resident);
    const struct mp_snapshot_info *oldest = mp_snapshot_oldest(leaks->snapshots);
    bool has_peak = totals->peak.bytes != MP_UNKNOWN_PEAK;
    const struct {
        const char *name;
        int64_t value;
        bool is_null;
    } figures[] = {
        {"duration_ns", facts.duration_ns, false},
        {"lost_events", facts.lost_events, false},
        {"sample_bytes", facts.sample_bytes, facts.sample_bytes == 0},
        {"problem_count", problems->total_count, false},
        {"peak_bytes", totals->peak.bytes, !has_peak},
        {"peak_ns", totals->peak.time_ns, !has_peak},
        {"total_bytes", totals->heap.allocated.bytes, false},
        {"total_count", totals->heap.allocated.count, false},
        {"lost_bytes", leaks->kinds[MP_LEAK_LOST].bytes, false},
        {"indirect_bytes", leaks->kinds[MP_LEAK_INDIRECT].bytes, false},
        {"reachable_bytes", leaks->kinds[MP_LEAK_REACHABLE].bytes, false},
        {"unknown_bytes", mp_leaks_unjudged_bytes(leaks), false},
        {"contained_bytes", leaks->kinds[MP_LEAK_CONTAINED].bytes, false},
        {"suppressed_bytes", leaks->suppressed.bytes, false},
        {"live_bytes", totals->heap.live.bytes, false},
        {"live_count", totals->heap.live.count, false},
        {"unfreed_bytes", totals->heap.unfreed.bytes, false},
        {"unfreed_count", totals->heap.unfreed.count, false},
        {"tracked_total_bytes", totals->tracked.allocated.bytes, false},
        {"tracked_total_count", totals->tracked.allocated.count, false},
        {"tracked_live_bytes", totals->tracked.live.bytes, false},
        {"tracked_unfreed_bytes", totals->tracked.unfreed.bytes, false},
        {"peak_rss_bytes", largest ? largest->peak_rss_bytes : 0, !largest},
        {"uncounted_bytes", mp_uncounted_find(call->scope, resident, error).bytes, false},
        {"snapshot_age_ns", oldest ? oldest->age_ns : 0, !oldest},
    };
    if (*error)
        return;
    const char *columns[G_N_ELEMENTS(figures) + 3] = {"command", "state"};
    for (size_t i = 0; i < G_N_ELEMENTS(figures); i++)
        columns[i + 2] = figures[i].name;
    struct mp_rows *rows = mp_rows_begin(stdout, call->format, columns);
    mp_rows_text(rows, command);
    mp_rows_text(rows, mp_capture_state_name(facts.state));
    for (size_t i = 0; i < G_N_ELEMENTS(figures); i++) {
        if (figures[i].is_null)
            mp_rows_null(rows);
        else
            mp_rows_integer(rows, figures[i].value);
    }
    mp_rows_end(rows);
    mp_say_blind_spot(call, error);
    mp_leak_section_say_source(call, leaks);
    mp_leak_section_say_suppressed(call, leaks, error);
}

static enum mp_status run_report(const struct mp_invocation *call, GError **error)
{
    g_autoptr(mp_heap_totals) totals = mp_heap_totals_find(call->scope, error);
    g_autoptr(mp_leaks) leaks = totals ? mp_leaks_find(call->scope, error) : NULL;
    if (leaks)
        (call->format == MP_FORMAT_TABLE ? print_screen : print_row)(call, totals, leaks, error);
    return MP_STATUS_OK;
}

const struct mp_command mp_command_report = {
    .name = "report",
    .operands = "FILE",
    .summary = "Say what matters on one screen: problems, leaks, the peak and the pools",
    .description = "CSV and JSON hold one row with the main figures.",
    .example = "memprof report app.db",
    .traits = MP_OPENS_CAPTURE | MP_TAKES_FORMAT | MP_TAKES_FILTERS | MP_REGROUPS,
    .min_operands = 1,
    .max_operands = 1,
    .run = run_report,
};
