#include "query/analysis/soundness.h"

#include <signal.h>

#include "query/text/error.h"
#include "query/text/units.h"

static void require_whole_recording(sqlite3 *db, GError **error)
{
    g_autoptr(mp_statement) capture =
        mp_sql_prepare(db, error, "SELECT state, lost_events, sample_bytes FROM capture");
    if (!mp_sql_next(capture, error))
        mp_fail(error, "the capture is damaged: it does not say how it ended");
    else if (g_str_equal(mp_sql_text(capture, 0), "running"))
        mp_fail(error, "the program is still being recorded");
    else if (!g_str_equal(mp_sql_text(capture, 0), "complete"))
        mp_fail(error, "the capture was interrupted, and holds only a part of the run");
    else if (sqlite3_column_int64(capture, 1) != 0)
        mp_fail(error, "%s events were lost", mp_count(sqlite3_column_int64(capture, 1)).text);
    else if (sqlite3_column_int64(capture, 2) != 0)
        mp_fail(error, "it holds only estimates: record without --sample");
}

static void require_program_seen(sqlite3 *db, GError **error)
{
    g_autofree char *unseen =
        mp_sql_string(db, error,
                      "SELECT coalesce(detail, kind) FROM problem_counts WHERE kind IN"
                      " ('unprofiled', 'own_allocator', 'lost_events', 'corrupt_ring', 'limit')");
    if (unseen)
        mp_fail(error, "%s", unseen);
    if (!mp_sql_integer(db, error, "SELECT count(*) FROM processes WHERE allocator IS NOT NULL"))
        mp_fail(error, "no process was recorded");
}

/* These signals are the usual ways to stop a server. Any other cut the run short. */
static void require_no_crash(sqlite3 *db, GError **error)
{
    int signal_number = (int)mp_sql_integer(
        db, error,
        "SELECT signal FROM processes WHERE ending = 'signal' AND signal NOT IN (%d, %d, %d)"
        " AND pid = (SELECT pid FROM processes ORDER BY id LIMIT 1)",
        SIGTERM, SIGINT, SIGHUP);
    if (signal_number != 0)
        mp_fail(error, "the program died of signal %d (%s) before it had finished", signal_number,
                g_strsignal(signal_number));
}

static void require_no_pause(const mp_scope *scope, GError **error)
{
    /* Where the first switch is a resume, the recording began paused. */
    bool paused = mp_sql_integer(
        scope->db, error,
        "WITH switches AS (SELECT time_ns, kind FROM messages WHERE kind IN ('pause', 'resume'))"
        " SELECT paused_ns > 0 AND (EXISTS"
        "  (SELECT 1 FROM switches WHERE kind = 'pause' AND time_ns > %lld AND time_ns < %lld)"
        "  OR coalesce("
        "   (SELECT kind = 'pause' FROM switches WHERE time_ns <= %lld ORDER BY time_ns DESC LIMIT 1),"
        "   (SELECT kind = 'resume' FROM switches ORDER BY time_ns LIMIT 1), 1)) FROM capture",
        (long long)scope->from_ns, (long long)scope->to_ns, (long long)scope->from_ns);
    if (paused)
        mp_fail(error, "recording was paused: choose a stretch that was recorded with --from and --to");
}

bool mp_require_sound(const mp_scope *scope, GError **error)
{
    if (*error)
        return false;
    require_whole_recording(scope->db, error);
    require_program_seen(scope->db, error);
    require_no_crash(scope->db, error);
    require_no_pause(scope, error);
    g_prefix_error(error, "%s cannot be checked: ", mp_capture_path(scope->capture));
    return !*error;
}
