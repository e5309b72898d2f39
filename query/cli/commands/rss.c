#include "query/analysis/capture_facts.h"
#include "query/analysis/mapping_list.h"
#include "query/cli/resident_section.h"
#include "query/cli/sections.h"
#include "query/cli/site_list.h"

enum { COURSE_ROWS = 8 };

static gboolean only_mappings;

static const GOptionEntry options[] = {
    {"mappings", 0, 0, G_OPTION_ARG_NONE, &only_mappings, "List only where the program mapped memory", NULL},
    {0},
};

/* A negative one is not known. */
static void write_amount(struct mp_rows *rows, int64_t bytes)
{
    if (bytes >= 0)
        mp_rows_integer(rows, bytes);
    else
        mp_rows_null(rows);
}

static int64_t part_of(const struct mp_resident_point *point, int part)
{
    return point->is_split ? point->part_bytes[part] : -1;
}

static void print_parts(const struct mp_resident_point *highest, const struct mp_resident_point *latest,
                        bool lacks_blocks)
{
    struct mp_rows *rows = mp_rows_begin(stdout, MP_FORMAT_TABLE,
                                         MP_COLUMNS("part", "highest_bytes", "share", "latest_bytes", ""));
    for (int part = 0; part < MP_RESIDENT_PARTS; part++) {
        mp_rows_text(rows, mp_resident_part_names[part].name);
        mp_rows_integer(rows, highest->part_bytes[part]);
        mp_rows_real(rows, mp_share(highest->part_bytes[part], highest->rss_bytes));
        write_amount(rows, part_of(latest, part));
        mp_rows_text(rows, mp_resident_part_meaning(part, lacks_blocks));
    }
    mp_rows_end(rows);
}

static void say_remarks(const struct mp_resident_process *process, const struct mp_resident_point *highest,
                        const struct mp_resident_point *latest)
{
    enum { NOTABLE_BYTES = 1 << 20, NOTABLE_SHARE = 10 };
    int64_t notable_bytes = MAX(highest->rss_bytes / NOTABLE_SHARE, NOTABLE_BYTES);
    int64_t absent_bytes = highest->live_bytes - highest->part_bytes[MP_RESIDENT_HEAP];
    if (highest->is_split && absent_bytes > notable_bytes)
        mp_say(MP_STYLE_PLAIN, "Another %s of live blocks was not resident.", mp_bytes(absent_bytes).text);
    if (highest->unseen_bytes > notable_bytes)
        mp_say(MP_STYLE_PLAIN, "Of the slack, %s was in use by callers of malloc that were not seen.",
               mp_bytes(highest->unseen_bytes).text);
    if (process->peak_rss_bytes - highest->rss_bytes > notable_bytes)
        mp_say(MP_STYLE_PLAIN, "At a moment that was not measured it reached %s.",
               mp_bytes(process->peak_rss_bytes).text);
    if (latest->collector_bytes > 0)
        mp_say(MP_STYLE_PLAIN, "Beside it, memprof's collector held %s, and %s at its highest.",
               mp_bytes(latest->collector_bytes).text, mp_bytes(latest->collector_peak_bytes).text);
    if (latest->swap_bytes > 0)
        mp_say(MP_STYLE_PLAIN, "Another %s is swapped out.", mp_bytes(latest->swap_bytes).text);
    if (latest->allocated_bytes >= 0)
        mp_say(MP_STYLE_PLAIN,
               "The allocator's latest figures: %s allocated, %s active, %s resident, %s retained.",
               mp_bytes(latest->allocated_bytes).text, mp_bytes(latest->active_bytes).text,
               latest->resident_bytes < 0 ? "unknown" : mp_bytes(latest->resident_bytes).text,
               mp_bytes(latest->retained_bytes).text);
}

static void print_course(const struct mp_resident_process *process)
{
    g_autoptr(GPtrArray) course = mp_resident_course(process, COURSE_ROWS);
    if (course->len < 2)
        return;
    const char *columns[MP_RESIDENT_PARTS + 3] = {"time_ns", "rss_bytes"};
    for (int part = 0; part < MP_RESIDENT_PARTS; part++)
        columns[2 + part] = mp_resident_part_names[part].column;
    mp_say_heading("Over time");
    struct mp_rows *rows = mp_rows_begin(stdout, MP_FORMAT_TABLE, columns);
    for (guint i = 0; i < course->len; i++) {
        const struct mp_resident_point *point = course->pdata[i];
        mp_rows_integer(rows, point->time_ns);
        mp_rows_integer(rows, point->rss_bytes);
        for (int part = 0; part < MP_RESIDENT_PARTS; part++)
            write_amount(rows, part_of(point, part));
    }
    mp_rows_end(rows);
}

static void print_mappings(const struct mp_invocation *call, const mp_scope *scope, GError **error)
{
    g_autoptr(GArray) totals = mp_mapping_totals(scope, error);
    if (call->format == MP_FORMAT_TABLE && totals->len == 0) {
        mp_say(MP_STYLE_FAINT, "No call of mmap or sbrk was recorded.");
        return;
    }
    if (!only_mappings)
        mp_say_heading("Mapped by the program");
    mp_site_list *list =
        mp_stack_list_begin(call,
                            MP_COLUMNS("pid", "kind", "peak_resident_bytes", "resident_bytes", "peak_bytes",
                                       "live_bytes", "total_count"),
                            error);
    for (guint i = 0; i < MIN(totals->len, call->limit); i++) {
        const struct mp_mapping_total *total = &g_array_index(totals, struct mp_mapping_total, i);
        mp_rows_integer(list->rows, total->pid);
        mp_rows_text(list->rows, total->kind);
        write_amount(list->rows, total->peak_resident_bytes);
        write_amount(list->rows, total->resident_bytes);
        mp_rows_integer(list->rows, total->peak_bytes);
        mp_rows_integer(list->rows, total->live_bytes);
        mp_rows_integer(list->rows, total->total_count);
        mp_site_list_add(list, 0, total->stack_id);
    }
    mp_site_list_end(list);
    mp_say_omitted(call, totals->len, "site");
}

/* Explains the largest of the chosen processes. */
static void print_report(const struct mp_invocation *call, GError **error)
{
    g_autoptr(GArray) processes = mp_resident_read(call->scope, error);
    g_autofree char *uncounted = mp_describe_uncounted(call->scope, error);
    const struct mp_resident_process *process = mp_resident_largest(processes);
    if (*error)
        return;
    if (!process) {
        g_autofree char *reason = mp_resident_why_unmeasured(call->scope, error);
        if (mp_scope_has_window(call->scope))
            mp_say(MP_STYLE_PLAIN, "Resident memory was not measured in that window.");
        else
            mp_say(MP_STYLE_PLAIN, "Resident memory was not measured: %s.", reason);
        return;
    }
    const struct mp_resident_point *highest = mp_resident_point(process, process->highest);
    const struct mp_resident_point *latest = mp_resident_point(process, process->end - 1);
    mp_say_resident(process, processes);
    if (processes->len > 1)
        mp_say(MP_STYLE_FAINT, "It is the largest of %s processes; --process chooses another.",
               mp_count(processes->len).text);
    putchar('\n');
    if (highest->is_split)
        print_parts(highest, latest, mp_capture_lacks_blocks(call->db, error));
    else
        mp_say(MP_STYLE_PLAIN, "It cannot be split: the system does not let memprof read its page tables.");
    putchar('\n');
    if (uncounted)
        mp_say(MP_STYLE_BAD, "%s.", uncounted);
    say_remarks(process, highest, latest);
    print_course(process);

    g_autofree char *id = g_strdup_printf("%" G_GINT64_FORMAT, process->id);
    mp_scope of_process = *call->scope;
    of_process.process_ids = id;
    of_process.thread_ids = NULL;
    print_mappings(call, &of_process, error);
}

static void print_points(const struct mp_invocation *call, GError **error)
{
    g_autoptr(mp_statement) points = mp_resident_rows(call->scope, call->limit, error);
    if (points)
        mp_rows_write(stdout, call->format, points, error);
}

static enum mp_status run_rss(const struct mp_invocation *call, GError **error)
{
    struct mp_criteria typed = call->criteria;
    if (only_mappings)
        typed.functions = NULL;
    if (!mp_resident_allows(&typed, error))
        return MP_STATUS_ERROR;
    if (only_mappings && mp_scope_has_window(call->scope))
        mp_fail(error, "mappings are totals of the whole run: only --process and --function apply");
    else if (only_mappings)
        print_mappings(call, call->scope, error);
    else if (call->format == MP_FORMAT_TABLE)
        print_report(call, error);
    else
        print_points(call, error);
    return MP_STATUS_OK;
}

const struct mp_command mp_command_rss = {
    .name = "rss",
    .operands = "FILE",
    .summary = "Explain why a process is larger than its heap",
    .description =
        "CSV and JSON list every measurement, or with --mappings the call stacks that mapped memory.",
    .example = "memprof rss app.db\nmemprof rss server.db --process worker --format csv",
    .options = options,
    .traits = MP_ANALYSIS | MP_PRINTS_STACKS,
    .min_operands = 1,
    .max_operands = 1,
    .run = run_rss,
};
