#include "query/cli/summary_line.h"

#include <string.h>

#include "query/analysis/heap_totals.h"
#include "query/analysis/leaks.h"
#include "query/analysis/processes.h"
#include "query/analysis/uncounted.h"
#include "query/cli/command.h"

static bool any_was_recorded(sqlite3 *db, GError **error)
{
    g_autoptr(GArray) processes = mp_processes_read(db, NULL, error);
    for (guint i = 0; i < processes->len; i++) {
        if (g_array_index(processes, struct mp_process_info, i).is_recorded)
            return true;
    }
    return false;
}

/* "0 B lost" stands alone only if every block was judged, and nothing is known to have gone unseen. */
static void append_leaks(GString *line, const mp_leaks *leaks, bool has_blind_spot)
{
    int64_t lost_bytes = mp_leaks_lost_bytes(leaks), unknown_bytes = leaks->kinds[MP_LEAK_UNKNOWN].bytes;
    if (lost_bytes > 0 || unknown_bytes == 0)
        g_string_append_printf(line, ", %s lost%s", mp_bytes(lost_bytes).text,
                               has_blind_spot ? " in what was seen" : "");
    g_autofree char *snapshots = mp_snapshot_choice_describe(leaks->snapshots);
    if (snapshots && (lost_bytes > 0 || unknown_bytes == 0))
        g_string_append_printf(line, " (in %s)", snapshots);
    if (unknown_bytes > 0)
        g_string_append_printf(line, ", %s not freed and of unknown kind", mp_bytes(unknown_bytes).text);
    if (leaks->suppressed.blocks > 0)
        g_string_append_printf(line, ", %s suppressed by the program",
                               mp_bytes(leaks->suppressed.bytes).text);
}

/* The figures of `report`, in one line. NULL on failure. */
static char *summarize(struct mp_capture *capture, GError **error)
{
    g_autoptr(mp_scope) scope = mp_scope_new(capture, NULL, error);
    if (scope && !any_was_recorded(scope->db, error))
        return g_strdup("nothing was recorded");
    g_autoptr(mp_heap_totals) totals = scope ? mp_heap_totals_find(scope, error) : NULL;
    g_autoptr(mp_leaks) leaks = totals ? mp_leaks_find(scope, error) : NULL;
    if (!leaks)
        return NULL;
    g_autofree char *uncounted = mp_describe_uncounted(scope, error);
    g_autofree char *unseen = mp_describe_unseen(scope, error);
    if (uncounted)
        mp_notice("%s (memprof rss)", uncounted);

    int64_t count = totals->heap.allocated.count, tracked_count = totals->tracked.allocated.count;
    GString *line = g_string_new(NULL);
    g_string_printf(line, "%s allocation%s", mp_count(count).text, mp_plural(count));
    if (tracked_count > 0)
        g_string_append_printf(line, " and %s tracked", mp_count(tracked_count).text);
    g_string_append_printf(line, ", peak %s", mp_bytes(totals->peak.bytes).text);
    append_leaks(line, leaks, uncounted || unseen);
    if (mp_capture_is_running(capture))
        g_string_append(line, " so far (some processes still run)");
    return g_string_free(line, FALSE);
}

bool mp_summary_line_print(const char *path, bool quiet)
{
    g_autoptr(GError) error = NULL;
    struct mp_capture *capture = mp_capture_open(path, &error);
    if (!capture) {
        mp_notice("%s", error->message);
        return false;
    }
    mp_command_print_notices(capture, NULL);
    g_autofree char *summary = quiet ? NULL : summarize(capture, &error);
    g_autofree char *here = g_get_current_dir();
    g_autofree char *folder = g_path_get_dirname(path);
    if (summary)
        mp_notice("%s; capture in %s", summary, strcmp(folder, here) == 0 ? strrchr(path, '/') + 1 : path);
    else if (error)
        mp_notice("%s: %s", path, error->message);
    bool is_running = mp_capture_is_running(capture);
    mp_capture_close(capture);
    return is_running;
}
