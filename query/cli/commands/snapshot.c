#include "query/analysis/sql.h"
#include "query/analysis/take_snapshot.h"
#include "query/cli/command.h"

static struct {
    char *name;
    char **processes;
    gboolean long_stop;
} typed;

static const GOptionEntry options[] = {
    {"name", 0, 0, G_OPTION_ARG_FILENAME, &typed.name, "Call it this, for --snapshot and --since", "TEXT"},
    {"process", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &typed.processes, "Only this process", "PID|NAME"},
    {"long-stop", 0, 0, G_OPTION_ARG_NONE, &typed.long_stop,
     "If a process cannot be copied, stop it for the whole scan", NULL},
    {0},
};

/* A new handle, since the recording may have finished meanwhile. */
static void print_rows(const struct mp_invocation *call, const char *name, int64_t start_ns, GError **error)
{
    struct mp_capture *capture = mp_command_open(call->operands[0], error);
    if (!capture)
        return;
    g_autoptr(GString) taken = g_string_new(NULL);
    mp_sql_append(taken, "FROM snapshots WHERE snapshot = %Q AND cause = 'command' AND time_ns >= %lld", name,
                  (long long)start_ns);
    sqlite3 *db = mp_capture_db(capture);
    bool has_skipped = mp_sql_integer(db, error, "SELECT count(skipped) %s", taken->str);
    mp_statement *rows = mp_sql_prepare(
        db, error, "SELECT snapshot, pid, pause_ns, blocks, bytes, lost_bytes%s %s ORDER BY id",
        has_skipped || call->format != MP_FORMAT_TABLE ? ", skipped" : "", taken->str);
    if (rows)
        mp_rows_write(stdout, call->format, rows, error);
    sqlite3_finalize(rows);
    mp_capture_close(capture);
}

static enum mp_status run_snapshot(const struct mp_invocation *call, GError **error)
{
    const struct mp_criteria criteria = {.processes = (const char *const *)typed.processes};
    struct mp_capture *capture = mp_capture_open(call->operands[0], error);
    mp_scope *scope =
        capture && mp_capture_session(capture, error) ? mp_scope_new(capture, &criteria, error) : NULL;
    int64_t start_ns;
    g_autofree char *name =
        scope ? mp_take_snapshot(scope, typed.name, typed.long_stop, &start_ns, error) : NULL;
    if (scope)
        mp_scope_free(scope);
    mp_capture_close(capture);
    if (name)
        print_rows(call, name, start_ns, error);
    return MP_STATUS_OK;
}

const struct mp_command mp_command_snapshot = {
    .name = "snapshot",
    .operands = "FILE",
    .summary = "Find what a running program has lost, and what holds the rest",
    .description =
        "The program is paused for a moment and copied. This returns when the capture has the result.",
    .example = "memprof snapshot server.db --name loaded\nmemprof leaks server.db",
    .options = options,
    .traits = MP_TAKES_FORMAT,
    .min_operands = 1,
    .max_operands = 1,
    .run = run_snapshot,
};
