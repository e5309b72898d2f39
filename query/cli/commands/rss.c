#include "query/cli/sections.h"
#include "query/cli/site_list.h"

enum { COURSE_ROWS = 8 };

#define PARTS "heap_bytes, slack_bytes, mapped_bytes, static_bytes, file_bytes, memprof_bytes"

/* The columns of a point. */
enum { TIME, RSS, FIRST_PART, PART_COUNT = 6, LIVE = FIRST_PART + PART_COUNT, HIGH_WATER, SWAP, FIRST_STAT };

static gboolean only_mappings;

static const GOptionEntry options[] = {
    {"mappings", 0, 0, G_OPTION_ARG_NONE, &only_mappings, "List only where the program mapped memory", NULL},
    {0},
};

static int64_t number(mp_statement *row, int column)
{
    return sqlite3_column_int64(row, column);
}

static bool is_null(mp_statement *row, int column)
{
    return sqlite3_column_type(row, column) == SQLITE_NULL;
}

static mp_statement *find_point(sqlite3 *db, const char *chosen, const char *order, GError **error)
{
    mp_statement *point =
        mp_sql_prepare(db, error,
                       "SELECT time_ns, rss_bytes, " PARTS ", live_bytes, peak_rss_bytes, swap_bytes,"
                       " allocated_bytes, active_bytes, resident_bytes, retained_bytes"
                       " FROM rss WHERE 1%s ORDER BY %s DESC, time_ns DESC LIMIT 1",
                       chosen, order);
    mp_sql_next(point, error);
    return point;
}

static void print_parts(mp_statement *highest, mp_statement *latest)
{
    static const char *const names[PART_COUNT][2] = {
        {"live heap", "the resident part of blocks not freed"},
        {"allocator slack", "free blocks, padding and bookkeeping"},
        {"other mappings", "the program's own mmap and sbrk"},
        {"stacks and globals", ""},
        {"files", "code and mapped files; the kernel can drop these"},
        {"memprof", "not there in an unrecorded run"},
    };
    struct mp_rows *rows = mp_rows_begin(stdout, MP_FORMAT_TABLE,
                                         MP_COLUMNS("part", "highest_bytes", "share", "latest_bytes", ""));
    for (int part = 0; part < PART_COUNT; part++) {
        mp_rows_text(rows, names[part][0]);
        mp_rows_column(rows, highest, FIRST_PART + part);
        mp_rows_real(rows, mp_share(number(highest, FIRST_PART + part), number(highest, RSS)));
        mp_rows_column(rows, latest, FIRST_PART + part);
        mp_rows_text(rows, names[part][1]);
    }
    mp_rows_end(rows);
}

static void say_remarks(mp_statement *highest, mp_statement *latest)
{
    enum { NOTABLE_BYTES = 1 << 20, NOTABLE_SHARE = 10 };
    int64_t notable = MAX(number(highest, RSS) / NOTABLE_SHARE, NOTABLE_BYTES);
    int64_t absent = number(highest, LIVE) - number(highest, FIRST_PART);
    if (!is_null(highest, FIRST_PART) && absent > notable)
        mp_say(MP_STYLE_PLAIN, "Another %s of live blocks was not resident.", mp_bytes(absent).text);
    if (number(latest, HIGH_WATER) - number(highest, RSS) > notable)
        mp_say(MP_STYLE_PLAIN, "At a moment that was not measured it reached %s.",
               mp_bytes(number(latest, HIGH_WATER)).text);
    if (number(latest, SWAP) > 0)
        mp_say(MP_STYLE_PLAIN, "Another %s is swapped out.", mp_bytes(number(latest, SWAP)).text);
    if (!is_null(latest, FIRST_STAT))
        mp_say(MP_STYLE_PLAIN,
               "The allocator's latest figures: %s allocated, %s active, %s resident, %s retained.",
               mp_bytes(number(latest, FIRST_STAT)).text, mp_bytes(number(latest, FIRST_STAT + 1)).text,
               is_null(latest, FIRST_STAT + 2) ? "unknown" : mp_bytes(number(latest, FIRST_STAT + 2)).text,
               mp_bytes(number(latest, FIRST_STAT + 3)).text);
}

static void print_course(sqlite3 *db, const char *chosen, GError **error)
{
    if (mp_sql_integer(db, error, "SELECT count(*) FROM rss WHERE 1%s", chosen) < 2)
        return;
    g_autoptr(mp_statement) course = mp_sql_prepare(
        db, error,
        "SELECT time_ns, max(rss_bytes) AS rss_bytes, " PARTS " FROM (SELECT *,"
        " time_ns * %d / (1 + max(time_ns) OVER ()) AS slice FROM rss WHERE 1%s) GROUP BY slice",
        COURSE_ROWS, chosen);
    mp_say_heading("Over time");
    if (course)
        mp_rows_write(stdout, MP_FORMAT_TABLE, course, error);
}

static void print_mappings(const struct mp_invocation *call, const char *process_ids, GError **error)
{
    static const char *const columns[] = {"pid",        "kind",       "peak_resident_bytes", "resident_bytes",
                                          "peak_bytes", "live_bytes", "total_count",         NULL};
    enum { COLUMN_COUNT = G_N_ELEMENTS(columns) - 1 };
    g_autoptr(GString) chosen = g_string_new(NULL);
    mp_where_in(chosen, "process_id", process_ids);
    if (call->scope->functions) {
        g_string_append(chosen, " AND stack_id IN (SELECT stack_id FROM mapping_totals WHERE 1");
        mp_where_callers(chosen, call->scope);
        g_string_append_c(chosen, ')');
    }
    int64_t count = mp_sql_integer(call->db, error, "SELECT count(*) FROM mappings WHERE 1%s", chosen->str);
    if (call->format == MP_FORMAT_TABLE && count == 0) {
        mp_say(MP_STYLE_FAINT, "The program mapped no memory of its own.");
        return;
    }
    if (!only_mappings)
        mp_say_heading("Mapped by the program");
    g_autofree char *names = g_strjoinv(", ", (char **)columns);
    g_autoptr(mp_statement) site = mp_sql_prepare(call->db, error,
                                                  "SELECT %s, stack_id FROM mappings WHERE 1%s ORDER BY "
                                                  "peak_resident_bytes DESC, peak_bytes DESC LIMIT %lld",
                                                  names, chosen->str, (long long)call->limit);
    mp_site_list *list = mp_stack_list_begin(call, columns, error);
    while (mp_sql_next(site, error)) {
        for (int column = 0; column < COLUMN_COUNT; column++)
            mp_rows_column(list->rows, site, column);
        mp_site_list_add(list, 0, number(site, COLUMN_COUNT));
    }
    mp_site_list_end(list);
    mp_say_omitted(call, count, "site");
}

/* Explains the largest of the chosen processes. */
static void print_report(const struct mp_invocation *call, GString *chosen, GError **error)
{
    sqlite3 *db = call->db;
    g_autoptr(mp_statement) process = mp_sql_prepare(
        db, error,
        "SELECT id, pid, command, (SELECT count(DISTINCT process_id) - 1 FROM rss WHERE 1%s) FROM processes"
        " WHERE id = (SELECT process_id FROM rss WHERE 1%s ORDER BY rss_bytes DESC LIMIT 1)",
        chosen->str, chosen->str);
    if (!mp_sql_next(process, error)) {
        if (!*error)
            mp_say(MP_STYLE_PLAIN, "Resident memory was not measured%s.",
                   mp_scope_has_window(call->scope) ? " in that window" : ": no process lived long enough");
        return;
    }
    mp_where_in(chosen, "process_id", mp_sql_text(process, 0));
    g_autoptr(mp_statement) highest = find_point(db, chosen->str, "rss_bytes", error);
    g_autoptr(mp_statement) latest = find_point(db, chosen->str, "time_ns", error);
    if (*error)
        return;
    mp_say(MP_STYLE_HEADING, "%s resident at %s, in pid %s: %.60s", mp_bytes(number(highest, RSS)).text,
           mp_duration(number(highest, TIME)).text, mp_sql_text(process, 1), mp_sql_text(process, 2));
    if (number(process, 3) > 0)
        mp_say(MP_STYLE_FAINT, "It is the largest of %s processes; --process chooses another.",
               mp_count(number(process, 3) + 1).text);
    putchar('\n');
    if (is_null(highest, FIRST_PART))
        mp_say(MP_STYLE_PLAIN, "It cannot be split: the system does not let memprof read its page tables.");
    else
        print_parts(highest, latest);
    putchar('\n');
    say_remarks(highest, latest);
    print_course(db, chosen->str, error);
    print_mappings(call, mp_sql_text(process, 0), error);
}

static void print_points(const struct mp_invocation *call, const char *chosen, GError **error)
{
    g_autoptr(mp_statement) points =
        mp_sql_prepare(call->db, error, "SELECT * FROM rss WHERE 1%s ORDER BY time_ns LIMIT %lld", chosen,
                       (long long)call->limit);
    if (points)
        mp_rows_write(stdout, call->format, points, error);
}

static enum mp_status run_rss(const struct mp_invocation *call, GError **error)
{
    const struct mp_criteria *typed = &call->criteria;
    g_autoptr(GString) chosen = g_string_new(NULL);
    mp_where_in(chosen, "process_id", call->scope->process_ids);
    mp_where_window(chosen, call->scope, "time_ns");
    if (typed->pools || typed->threads || typed->zones || (typed->functions && !only_mappings))
        mp_fail(error, "resident memory belongs to a whole process: only --process and a window apply");
    else if (only_mappings && mp_scope_has_window(call->scope))
        mp_fail(error, "mappings are totals of the whole run: only --process and --function apply");
    else if (only_mappings)
        print_mappings(call, call->scope->process_ids, error);
    else if (call->format == MP_FORMAT_TABLE)
        print_report(call, chosen, error);
    else
        print_points(call, chosen->str, error);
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
