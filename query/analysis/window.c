#include "query/analysis/window.h"

#include <string.h>

#include "query/analysis/capture_facts.h"
#include "query/analysis/snapshots.h"
#include "query/analysis/time_of_day.h"
#include "query/text/error.h"
#include "query/text/units.h"

enum edge { EDGE_START, EDGE_END };

int64_t mp_frame_process(const mp_scope *scope, const char *frame_set, GError **error)
{
    g_autoptr(GString) chosen = g_string_new(NULL);
    mp_where_in(chosen, "p.id", scope->process_ids);
    g_autoptr(mp_statement) found = mp_sql_prepare(
        scope->db, error,
        "SELECT max(id), count(DISTINCT pid), group_concat(pid, ', ') FROM processes p WHERE EXISTS"
        " (SELECT 1 FROM all_frames WHERE frame_set = %Q AND process_id = p.id)%s",
        frame_set, chosen->str);
    if (!mp_sql_next(found, error))
        return 0;
    if (sqlite3_column_int64(found, 1) > 1)
        mp_fail(error, "several processes have frames: choose among %s with --process",
                mp_sql_text(found, 2));
    return sqlite3_column_int64(found, 0);
}

char *mp_why_no_frames(sqlite3 *db, GError **error)
{
    g_autofree char *problem =
        mp_sql_string(db, error, "SELECT detail FROM problem_counts WHERE kind = 'unhooked_function'");
    return g_strconcat(
        "a frame ends at glXSwapBuffers, eglSwapBuffers, vkQueuePresentKHR or MEMPROF_FRAME(), or "
        "else at the function of --frame-on",
        problem ? ", but " : NULL, problem, NULL);
}

bool mp_fail_without_frames(sqlite3 *db, GError **error)
{
    g_autofree char *reason = mp_why_no_frames(db, error);
    return mp_fail(error, "the capture has no frames: %s", reason);
}

/* The frame after the last finished one exists too: it was still going on when the capture ended. */
static int64_t frame_edge(const mp_scope *scope, const char *text, enum edge edge, GError **error)
{
    g_autofree char *digits = g_strstrip(g_strdup(text));
    gint64 frame = 0;
    if (!g_ascii_string_to_signed(digits, 10, 0, G_MAXINT64, &frame, NULL))
        mp_fail(error, "'%s' is not a frame number", text);
    long long process_id = mp_frame_process(scope, "", error);
    if (process_id == 0)
        mp_fail_without_frames(scope->db, error);
    g_autoptr(mp_statement) found =
        mp_sql_prepare(scope->db, error,
                       "SELECT frame, start_ns, start_ns + duration_ns FROM all_frames WHERE frame_set = ''"
                       " AND process_id = %lld AND frame <= %lld ORDER BY frame DESC LIMIT 1",
                       process_id, (long long)frame);
    if (mp_sql_next(found, error)) {
        int64_t last = sqlite3_column_int64(found, 0);
        if (frame == last)
            return sqlite3_column_int64(found, edge == EDGE_START ? 1 : 2);
        if (frame == last + 1)
            return edge == EDGE_START ? sqlite3_column_int64(found, 2) : INT64_MAX;
        mp_fail(error, "there is no frame %s; the last finished one is %" G_GINT64_FORMAT, digits, last);
    }
    mp_fail(error, "there is no frame %s%s", digits,
            mp_capture_facts_read(scope->db, error).dropped_before_ns > 0 ? "; old ones were dropped" : "");
    return 0;
}

/*
 * "FROM ..." for the moments of that name, with time_ns and kind: marks and messages, or failing those the
 * snapshots of the first chosen process that has any. The caller frees it.
 */
static char *moments_named(const mp_scope *scope, const char *name, GError **error)
{
    GString *sql = g_string_new(NULL);
    if (mp_sql_integer(scope->db, error, "SELECT 1 FROM messages WHERE text = %Q", name)) {
        mp_sql_append(sql, "FROM messages WHERE text = %Q", name);
        return g_string_free(sql, FALSE);
    }
    mp_sql_append(
        sql,
        "FROM (SELECT time_ns, 'snapshot' AS kind FROM snapshots WHERE snapshot = %Q AND process_id ="
        " (SELECT min(process_id) FROM snapshots WHERE snapshot = %Q",
        name, name);
    mp_where_in(sql, "process_id", scope->process_ids);
    return g_string_free(g_string_append(sql, ")) WHERE 1"), FALSE);
}

/* The first one after `from_ns`, so that one text used twice spans from one use to the next. 0 for none. */
static int64_t find_mark_after(const mp_scope *scope, const char *text, int64_t from_ns, GError **error)
{
    g_autofree char *moments = moments_named(scope, text, error);
    return mp_sql_integer(scope->db, error, "SELECT min(time_ns) %s AND time_ns > %lld", moments,
                          (long long)from_ns);
}

static int64_t find_mark(const mp_scope *scope, const char *text, GError **error)
{
    return find_mark_after(scope, text, scope->from_ns, error);
}

/* For TEXT#N, counted from the capture's start. 0 if it has another form, or no mark has that text. */
static int64_t find_nth_mark(const mp_scope *scope, const char *numbered, GError **error)
{
    const char *sign = strrchr(numbered, '#');
    if (!sign)
        return 0;
    g_autofree char *text = g_strndup(numbered, sign - numbered);
    g_autofree char *moments = moments_named(scope, text, error);
    g_autoptr(mp_statement) all = mp_sql_prepare(
        scope->db, error,
        "SELECT count(*), max(kind = 'message') AND (SELECT dropped_before_ns FROM capture_info),"
        " max(kind = 'snapshot') %s",
        moments);
    long long count = mp_sql_next(all, error) ? sqlite3_column_int64(all, 0) : 0;
    if (count == 0)
        return 0;
    gint64 number = 0;
    if (sqlite3_column_int(all, 1))
        mp_fail(error, "old messages were dropped, so '%s' cannot be counted; those of `memprof mark` stay",
                numbered);
    if (sqlite3_column_int(all, 2))
        mp_snapshots_require_countable(scope->db, numbered, error);
    if (!g_ascii_string_to_signed(sign + 1, 10, 1, count, &number, NULL))
        mp_fail(error, "there is no '%s': the capture has only '%s' #1 to #%lld", numbered, text, count);
    return mp_sql_integer(scope->db, error, "SELECT time_ns %s ORDER BY 1 LIMIT 1 OFFSET %lld", moments,
                          (long long)number - 1);
}

static int64_t require_mark(const mp_scope *scope, const char *text, GError **error)
{
    int64_t time_ns = find_mark(scope, text, error);
    if (time_ns == 0 && find_mark_after(scope, text, 0, error) > 0)
        mp_fail(error, "no '%s' comes after the window's start at %s", text,
                mp_duration(scope->from_ns).text);
    if (time_ns == 0)
        time_ns = find_nth_mark(scope, text, error);
    if (time_ns > 0)
        return time_ns;
    g_autofree char *known = mp_sql_string(
        scope->db, error,
        "SELECT group_concat(quote(text) || iif(uses > 1, ' (#1 to #' || uses || ')', ''), ', ') FROM"
        " (SELECT substr(text, 1, 60) AS text, count(*) AS uses, min(kind) AS kind, min(time_ns) AS time_ns"
        "  FROM messages WHERE text <> '' GROUP BY messages.text"
        "  UNION ALL SELECT substr(snapshot, 1, 60), max(uses), 'snapshot', min(time_ns) FROM"
        "  (SELECT snapshot, count(*) AS uses, min(time_ns) AS time_ns FROM snapshots GROUP BY 1, process_id)"
        "  GROUP BY snapshot ORDER BY kind, time_ns LIMIT 20)");
    mp_fail(error,
            "'%s' is not a time (2.5s, -5m, 14:05), a frame (frame:120) or a mark; the capture has %s%s",
            text, known ? known : "no marks",
            mp_capture_facts_read(scope->db, error).dropped_before_ns > 0 ? ", and old messages were dropped"
                                                                          : "");
    return 0;
}

/* A time before the end or on the wall. False if the text is neither, or is also a mark's. */
static bool find_relative(const mp_scope *scope, const char *text, enum edge edge, int64_t *time_ns,
                          GError **error)
{
    struct mp_capture_facts facts = mp_capture_facts_read(scope->db, error);
    if (*text == '-' && mp_parse_duration(text + 1, time_ns, NULL))
        *time_ns = MAX(facts.duration_ns, 0) - *time_ns;
    else if (!mp_time_of_day_parse(text, &facts, scope->from_ns, time_ns))
        return false;
    if (find_mark(scope, text, error) > 0)
        return false;
    if (edge == EDGE_START ? *time_ns > facts.duration_ns : *time_ns <= 0) {
        g_autofree char *start = mp_time_of_day_text(&facts, 0);
        g_autofree char *end = mp_time_of_day_text(&facts, facts.duration_ns);
        mp_fail(error, "'%s' is %s the capture, which goes from %s to %s", text,
                edge == EDGE_START ? "after" : "before", start, end);
    }
    *time_ns = MAX(*time_ns, 0);
    return true;
}

static int64_t resolve_moment(const mp_scope *scope, const char *text, enum edge edge, GError **error)
{
    if (g_str_has_prefix(text, "frame:"))
        return frame_edge(scope, text + strlen("frame:"), edge, error);
    if (g_str_has_prefix(text, "mark:"))
        return require_mark(scope, text + strlen("mark:"), error);
    int64_t time_ns;
    if (!mp_parse_duration(text, &time_ns, NULL))
        return find_relative(scope, text, edge, &time_ns, error) ? time_ns : require_mark(scope, text, error);
    if (strspn(text, "0123456789") == strlen(text) && find_mark(scope, text, error) > 0)
        mp_fail(error, "'%s' could be a time or a mark: write %ss or mark:%s", text, text, text);
    int64_t end_ns = mp_capture_facts_read(scope->db, error).duration_ns;
    if (edge == EDGE_START && time_ns > MAX(end_ns, 0))
        mp_fail(error, "'%s' is after the capture, which lasts %s", text, mp_duration(end_ns).text);
    return time_ns;
}

static void narrow_to_frames(mp_scope *scope, const char *range, GError **error)
{
    g_auto(GStrv) ends = g_regex_split_simple("-|\\.\\.|:", range, 0, 0);
    guint count = g_strv_length(ends);
    if (count < 1 || count > 2) {
        mp_fail(error, "'%s' is not a range of frames: write it like 120, 100-200 or 100-", range);
        return;
    }
    int64_t from_ns = *ends[0] ? frame_edge(scope, ends[0], EDGE_START, error) : 0;
    int64_t to_ns = *ends[count - 1] ? frame_edge(scope, ends[count - 1], EDGE_END, error) : INT64_MAX;
    scope->from_ns = MAX(scope->from_ns, from_ns);
    scope->to_ns = MIN(scope->to_ns, to_ns);
}

void mp_window_resolve(mp_scope *scope, const struct mp_criteria *criteria, GError **error)
{
    scope->from_ns = criteria->from ? resolve_moment(scope, criteria->from, EDGE_START, error) : 0;
    scope->to_ns = criteria->to ? resolve_moment(scope, criteria->to, EDGE_END, error) : INT64_MAX;
    if (criteria->frames)
        narrow_to_frames(scope, criteria->frames, error);
    if (scope->from_ns >= scope->to_ns)
        mp_fail(error, "the window is empty: it starts at %s and ends at %s",
                mp_duration(scope->from_ns).text, mp_duration(scope->to_ns).text);
    /* An end after the recording's leaves nothing out. */
    if (scope->to_ns < INT64_MAX && scope->to_ns > mp_capture_facts_read(scope->db, error).duration_ns)
        scope->to_ns = INT64_MAX;
}
