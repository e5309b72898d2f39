#include <errno.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/store/claim.h"
#include "query/analysis/heap_totals.h"
#include "query/analysis/leaks.h"
#include "query/analysis/processes.h"
#include "query/analysis/uncounted.h"
#include "query/cli/child.h"
#include "query/cli/command.h"
#include "query/cli/preload.h"
#include "wire/sandbox.h"
#include "wire/session.h"

enum { STATUS_CANNOT_RUN = 126, STATUS_NOT_FOUND = 127 };

static struct {
    char *output, *depth, *pools_file, *allocator, *sample, *cpu, *max_size, *snapshot_every, *snapshot_above;
    char **skips, **pools;
    gboolean no_callers, free_stacks, paused, embed_source, libc_lines, debuginfod, no_leak_scan, quiet;
    gboolean snapshot_at_exit, long_stop;
} typed;

#define TEXT G_OPTION_ARG_FILENAME
#define TEXTS G_OPTION_ARG_FILENAME_ARRAY
#define FLAG G_OPTION_ARG_NONE
static const GOptionEntry options[] = {
    {"output", 'o', 0, TEXT, &typed.output,
     "The capture, which it replaces: %e is the program, %p its pid, %t the time, %h the host", "FILE"},
    {"depth", 0, 0, TEXT, &typed.depth, "Stack frames that make a site: 3 by default, up to 256", "N"},
    {"no-callers", 0, 0, FLAG, &typed.no_callers, "Record no callers beyond the site", NULL},
    {"free-stacks", 0, 0, FLAG, &typed.free_stacks, "Record the stack of each free too", NULL},
    {"skip", 0, 0, TEXTS, &typed.skips, "Look through these allocator wrappers too; repeatable", "GLOB"},
    {"pool", 0, 0, TEXTS, &typed.pools, "Send matching stacks to a pool; repeatable", "NAME=GLOB"},
    {"pools-file", 0, 0, TEXT, &typed.pools_file, "Read pool rules from a file", "FILE"},
    {"allocator", 0, 0, TEXT, &typed.allocator, "Run on jemalloc, mimalloc, tcmalloc or this library",
     "NAME"},
    {"sample", 0, 0, TEXT, &typed.sample, "Record one allocation for about every SIZE bytes", "SIZE"},
    {"cpu", 0, 0, TEXT, &typed.cpu, "Sample the CPU as well, this often a second", "HZ"},
    {"max-size", 0, 0, TEXT, &typed.max_size, "Cap the file by dropping the oldest single events", "SIZE"},
    {"snapshot-every", 0, 0, TEXT, &typed.snapshot_every, "Take snapshots at this interval", "TIME"},
    {"snapshot-above", 0, 0, TEXT, &typed.snapshot_above,
     "Take one when a heap passes SIZE, and at each further quarter", "SIZE"},
    {"snapshot-at-exit", 0, 0, FLAG, &typed.snapshot_at_exit, "Take one as a process exits", NULL},
    {"long-stop", 0, 0, FLAG, &typed.long_stop,
     "If a process cannot be copied, stop it for its whole snapshot", NULL},
    {"paused", 0, 0, FLAG, &typed.paused, "Record nothing until memprof resume", NULL},
    {"embed-source", 0, 0, FLAG, &typed.embed_source, "Keep source and code in the capture", NULL},
    {"libc-lines", 0, 0, FLAG, &typed.libc_lines, "Read the C library's debug information too", NULL},
    {"debuginfod", 0, 0, FLAG, &typed.debuginfod, "Fetch debug information from DEBUGINFOD_URLS", NULL},
    {"no-leak-scan", 0, 0, FLAG, &typed.no_leak_scan, "Do not tell lost from reachable blocks at exit", NULL},
    {"quiet", 'q', 0, FLAG, &typed.quiet, "Print no summary line", NULL},
    {0},
};

/* The collector checks the values, so that they mean the same with and without this command. */
static void export_options(void)
{
    g_autofree char *skips = typed.skips ? g_strjoinv(",", typed.skips) : NULL;
    g_autofree char *pools = typed.pools ? g_strjoinv(";", typed.pools) : NULL;
    const char *const variables[][2] = {
        {"MEMPROF_OUTPUT", typed.output},
        {"MEMPROF_DEPTH", typed.depth},
        {"MEMPROF_CALLERS", typed.no_callers ? "0" : NULL},
        {"MEMPROF_FREE_STACKS", typed.free_stacks ? "1" : NULL},
        {"MEMPROF_SKIP", skips},
        {"MEMPROF_POOLS", pools},
        {"MEMPROF_POOLS_FILE", typed.pools_file},
        {"MEMPROF_SAMPLE", typed.sample},
        {"MEMPROF_CPU", typed.cpu},
        {"MEMPROF_MAX_SIZE", typed.max_size},
        {"MEMPROF_SNAPSHOT_EVERY", typed.snapshot_every},
        {"MEMPROF_SNAPSHOT_ABOVE", typed.snapshot_above},
        {"MEMPROF_SNAPSHOT_AT_EXIT", typed.snapshot_at_exit ? "1" : NULL},
        {"MEMPROF_LONG_STOP", typed.long_stop ? "1" : NULL},
        {"MEMPROF_PAUSED", typed.paused ? "1" : NULL},
        {"MEMPROF_EMBED_SOURCE", typed.embed_source ? "1" : NULL},
        {"MEMPROF_LIBC_LINES", typed.libc_lines ? "1" : NULL},
        {"MEMPROF_DEBUGINFOD", typed.debuginfod ? "1" : NULL},
        {"MEMPROF_LEAK_SCAN", typed.no_leak_scan ? "0" : NULL},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(variables); i++) {
        if (variables[i][1])
            g_setenv(variables[i][0], variables[i][1], TRUE);
    }
}

/* Asked before recording starts, so that a typing mistake does not replace the last capture. */
static int why_not_runnable(const char *program)
{
    g_autofree char *found = g_find_program_in_path(program);
    if (found)
        return 0;
    if (!strchr(program, '/'))
        return ENOENT;
    return access(program, X_OK) != 0 ? errno : EISDIR;
}

static int report_not_runnable(const char *program, int cause)
{
    bool is_here = !strchr(program, '/') && g_file_test(program, G_FILE_TEST_IS_REGULAR);
    if (cause == ENOENT && is_here)
        mp_notice("cannot run %s: it is not on the PATH; did you mean ./%s?", program, program);
    else
        mp_notice("cannot run %s: %s", program, g_strerror(cause));
    return cause == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
}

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

/* Returns whether processes that the program left behind are still being recorded. */
static bool report_capture(const char *path)
{
    g_autoptr(GError) error = NULL;
    struct mp_capture *capture = mp_capture_open(path, &error);
    if (!capture) {
        mp_notice("%s", error->message);
        return false;
    }
    mp_command_print_notices(capture, NULL);
    g_autofree char *summary = typed.quiet ? NULL : summarize(capture, &error);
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

/* Returns the wait status to end with, unless it sets *error. */
static int record(char **argv, const mp_preload *preload, bool *still_recording, GError **error)
{
    struct mp_child child;
    if (!mp_child_fork(&child, argv, preload->variable, error))
        return 0;
    g_autofree char *pid = g_strdup_printf("%d", child.pid);
    if (typed.output)
        g_setenv(MP_REPLACING_VARIABLE, pid, TRUE);
    char message[MP_MESSAGE_BYTES];
    struct mp_session *session = mp_session_start(preload->shim_path, argv[0], child.pid, message);
    if (!session) {
        mp_fail(error, "%s", message);
        return mp_child_reap(&child);
    }
    int exec_error = mp_child_release(&child, session);
    mp_child_wait(&child);
    mp_session_sync(session);
    int status = mp_child_reap(&child);

    g_autofree char *path = g_strdup(mp_session_output(session));
    if (mp_session_failure(session))
        mp_notice("recording stopped early: %s", mp_session_failure(session));
    mp_session_leave(session);
    if (exec_error) {
        unlink(path);
        return W_EXITCODE(report_not_runnable(argv[0], exec_error), 0);
    }
    *still_recording = report_capture(path);
    return status;
}

static enum mp_status run_program(const struct mp_invocation *call, GError **error)
{
    int cause = why_not_runnable(call->operands[0]);
    if (cause)
        exit(report_not_runnable(call->operands[0], cause));
    if (mp_sandbox()->against_joining) {
        mp_fail(error, "%s%s", mp_sandbox()->against_joining,
                mp_sandbox()->against_recording ? "" : " here; LD_PRELOAD alone can record this program");
        return MP_STATUS_ERROR;
    }
    g_autoptr(mp_preload) preload = mp_preload_new(typed.allocator, error);
    if (!preload)
        return MP_STATUS_ERROR;
    export_options();
    bool still_recording = false;
    int status = record(call->operands, preload, &still_recording, error);
    if (!still_recording)
        mp_preload_remove_link(preload);
    if (*error)
        return MP_STATUS_ERROR;
    mp_exit_like(status);
}

const struct mp_command mp_command_run = {
    .name = "run",
    .operands = "[--] PROGRAM [ARGUMENT...]",
    .summary = "Run a program and record it, with all the processes it starts",
    .description = "The program keeps its streams and signals, and this command ends as the program did.",
    .example = "memprof run -o app.db --allocator jemalloc -- ./app --level 3",
    .options = options,
    .traits = MP_TAKES_PROGRAM,
    .min_operands = 1,
    .max_operands = G_MAXUINT,
    .run = run_program,
};
