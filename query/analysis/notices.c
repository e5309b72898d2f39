#include "query/analysis/notices.h"

#include <string.h>

#include "query/analysis/cut_stacks.h"
#include "query/analysis/regroup.h"
#include "query/text/units.h"

G_GNUC_PRINTF(2, 3)
static void add(GPtrArray *notices, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_ptr_array_add(notices, g_strdup_vprintf(format, arguments));
    va_end(arguments);
}

static void add_recording_notices(GPtrArray *notices, mp_statement *capture)
{
    int64_t lost_events = sqlite3_column_int64(capture, 2);
    int64_t sample_bytes = sqlite3_column_int64(capture, 3);
    int64_t paused_ns = sqlite3_column_int64(capture, 4);
    int64_t dropped_before_ns = sqlite3_column_int64(capture, 5);
    bool is_interrupted = strcmp(mp_sql_text(capture, 0), "interrupted") == 0;
    bool has_all_endings = sqlite3_column_int(capture, 6);
    if (is_interrupted && lost_events > 0 && has_all_endings)
        add(notices, "the capture was interrupted for a while, and then went on to the end of the run");
    else if (is_interrupted)
        add(notices, "the capture was interrupted: it holds only the first %s of the run",
            mp_duration(sqlite3_column_int64(capture, 1)).text);
    if (lost_events > 0)
        add(notices, "%s event%s lost, so the numbers are incomplete", mp_count(lost_events).text,
            lost_events == 1 ? " was" : "s were");
    if (sample_bytes > 0)
        add(notices, "bytes and counts are estimates: about one allocation was sampled for every %s",
            mp_bytes(sample_bytes).text);
    if (paused_ns > 0)
        add(notices, "recording was paused for %s; allocations made then are not counted",
            mp_duration(paused_ns).text);
    if (dropped_before_ns > 0)
        add(notices, "single events before %s were dropped for --keep or --max-size; totals stay exact",
            mp_duration(dropped_before_ns).text);
}

GPtrArray *mp_capture_notices(sqlite3 *db, GError **error)
{
    GPtrArray *notices = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(mp_statement) capture = mp_sql_prepare(
        db, error,
        "SELECT state, duration_ns, lost_events, sample_bytes, paused_ns, dropped_before_ns,"
        " NOT EXISTS (SELECT 1 FROM processes WHERE state = 'interrupted' AND ending IS NULL) FROM capture");
    if (mp_sql_next(capture, error))
        add_recording_notices(notices, capture);

    g_autoptr(mp_statement) attach = mp_sql_prepare(
        db, error,
        "SELECT attached_after_ns, attached_bytes FROM capture_info WHERE attached_bytes NOT NULL");
    if (mp_sql_next(attach, error))
        add(notices,
            "the process had run for %s and held %s before memprof attached; what it allocated until then is "
            "not counted",
            mp_duration(sqlite3_column_int64(attach, 0)).text,
            mp_bytes(sqlite3_column_int64(attach, 1)).text);

    g_autoptr(mp_statement) unseen =
        mp_sql_prepare(db, error,
                       "SELECT min(detail), sum(count) - 1 FROM problem_counts"
                       " WHERE kind IN ('unprofiled', 'own_allocator') GROUP BY kind");
    while (mp_sql_next(unseen, error)) {
        int64_t more = sqlite3_column_int64(unseen, 1);
        if (more > 0)
            add(notices, "%s (and %s more like it)", mp_sql_text(unseen, 0), mp_count(more).text);
        else
            add(notices, "%s", mp_sql_text(unseen, 0));
    }
    char *unruled = mp_describe_unruled(db, error);
    if (unruled)
        g_ptr_array_add(notices, unruled);
    mp_regroup_add_notices(db, notices, error);
    return notices;
}
