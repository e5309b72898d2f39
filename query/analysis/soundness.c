#include "query/analysis/soundness.h"

#include <signal.h>

#include "query/analysis/capture_facts.h"
#include "query/analysis/processes.h"
#include "query/analysis/uncounted.h"
#include "query/text/error.h"
#include "query/text/units.h"

#define CANNOT_CHECK "%s cannot be checked: "

/* The detail of a problem of one of those kinds, which are a list in SQL. NULL if there is none. */
static char *find_problem(sqlite3 *db, const char *kinds, GError **error)
{
    return mp_sql_string(db, error, "SELECT coalesce(detail, kind) FROM problem_counts WHERE kind IN (%s)",
                         kinds);
}

char *mp_describe_early_end(const mp_scope *scope, GError **error)
{
    if (mp_capture_facts_read(scope->db, error).state == MP_CAPTURE_INTERRUPTED)
        return g_strdup("the capture was interrupted, and holds only a part of the run");
    /* These signals are the usual ways to stop a server. Any other cut the run short. */
    int signal_number = mp_command_signal(scope->db, error);
    return signal_number == 0 || signal_number == SIGTERM || signal_number == SIGINT ||
                   signal_number == SIGHUP
               ? NULL
               : g_strdup_printf("the program died of signal %d (%s) before it had finished", signal_number,
                                 g_strsignal(signal_number));
}

static bool was_paused(const mp_scope *scope, int64_t from_ns, GError **error)
{
    /* Where the first switch is a resume, the recording began paused. */
    return mp_sql_integer(
        scope->db, error,
        "WITH switches AS (SELECT time_ns, kind FROM messages WHERE kind IN ('pause', 'resume'))"
        " SELECT paused_ns > 0 AND (EXISTS"
        "  (SELECT 1 FROM switches WHERE kind = 'pause' AND time_ns > %lld AND time_ns < %lld)"
        "  OR coalesce("
        "   (SELECT kind = 'pause' FROM switches WHERE time_ns <= %lld ORDER BY time_ns DESC LIMIT 1),"
        "   (SELECT kind = 'resume' FROM switches ORDER BY time_ns LIMIT 1), 1)) FROM capture",
        (long long)from_ns, (long long)scope->to_ns, (long long)from_ns);
}

bool mp_require_whole_heap(const mp_scope *scope, GError **error)
{
    if (was_paused(scope, 0, error))
        mp_fail(error,
                "the peak of %s lacks what was allocated while recording was paused; only a window that ends"
                " before the first pause has all of it",
                mp_capture_path(scope->capture));
    return !*error;
}

bool mp_require_whole_run(const mp_scope *scope, GError **error)
{
    if (*error)
        return false;
    enum mp_capture_state state = mp_capture_facts_read(scope->db, error).state;
    g_autofree char *early_end = mp_describe_early_end(scope, error);
    if (state != MP_CAPTURE_COMPLETE)
        mp_fail(error, "%s", state == MP_CAPTURE_RUNNING ? "the program is still being recorded" : early_end);
    if (!mp_sql_integer(scope->db, error, "SELECT count(*) FROM processes WHERE allocator IS NOT NULL")) {
        g_autofree char *why = find_problem(scope->db, "'unprofiled'", error);
        mp_fail(error, "%s", why ? why : "no process was recorded");
    }
    if (early_end)
        mp_fail(error, "%s", early_end);
    g_prefix_error(error, CANNOT_CHECK, mp_capture_path(scope->capture));
    return !*error;
}

bool mp_require_every_allocation(const mp_scope *scope, GError **error)
{
    if (*error)
        return false;
    struct mp_capture_facts facts = mp_capture_facts_read(scope->db, error);
    if (facts.lost_events != 0)
        mp_fail(error, "%s events were lost", mp_count(facts.lost_events).text);
    else if (facts.sample_bytes != 0)
        mp_fail(error, "it holds only estimates: record without --sample");
    g_autofree char *loss = find_problem(scope->db, "'lost_events', 'corrupt_ring', 'limit'", error);
    if (loss)
        mp_fail(error, "%s", loss);
    if (was_paused(scope, scope->from_ns, error))
        mp_fail(error, "recording was paused: choose a stretch that was recorded with --from and --to");
    g_prefix_error(error, CANNOT_CHECK, mp_capture_path(scope->capture));
    return !*error;
}

static bool has_allocations(const mp_scope *scope, GError **error)
{
    g_autoptr(GString) chosen = g_string_new(NULL);
    mp_where_in(chosen, "id", scope->process_ids);
    return mp_sql_integer(scope->db, error, "SELECT max(total_count) > 0 FROM processes WHERE 1%s",
                          chosen->str);
}

char *mp_doubt_claim(const mp_scope *scope, enum mp_claim claim, GError **error)
{
    const char *path = mp_capture_path(scope->capture);
    g_autofree char *why = find_problem(scope->db, "'unprofiled'", error);
    if (!why && claim >= MP_CLAIM_SEEN_HEAP && !has_allocations(scope, error))
        why = find_problem(scope->db, "'own_allocator'", error);
    if (why)
        return g_strdup_printf(CANNOT_CHECK "%s", path, why);
    if (claim >= MP_CLAIM_ALLOCATIONS)
        why = claim == MP_CLAIM_MEMORY ? mp_describe_blind_spot(scope, error)
                                       : mp_describe_unseen(scope, error);
    return why ? g_strdup_printf(CANNOT_CHECK
                                 "%s; --heap-only judges the rest, and --max-rss limits all of it",
                                 path, why)
               : NULL;
}
