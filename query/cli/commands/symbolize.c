#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "core/symbolize/symbolize.h"
#include "query/cli/command.h"

static struct {
    char **debug_dirs;
    gboolean debuginfod, libc_lines;
} typed;

static const GOptionEntry options[] = {
    {"debug-dir", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &typed.debug_dirs,
     "Look for unstripped binaries and debug files anywhere below DIR; repeatable", "DIR"},
    {"debuginfod", 0, 0, G_OPTION_ARG_NONE, &typed.debuginfod, "Ask the servers in DEBUGINFOD_URLS too",
     NULL},
    {"libc-lines", 0, 0, G_OPTION_ARG_NONE, &typed.libc_lines, "Read the C library's debug information too",
     NULL},
    {0},
};

static bool check_sources(GError **error)
{
    for (char **folder = typed.debug_dirs; folder && *folder; folder++)
        if (!g_file_test(*folder, G_FILE_TEST_EXISTS))
            return mp_fail(error, "--debug-dir %s does not exist", *folder);
    const char *urls = g_getenv("DEBUGINFOD_URLS");
    return !typed.debuginfod || (urls && *urls) ||
           mp_fail(error, "--debuginfod needs servers in DEBUGINFOD_URLS");
}

static bool change_nothing(sqlite3 *db G_GNUC_UNUSED, void *data G_GNUC_UNUSED, GError **error G_GNUC_UNUSED)
{
    return true;
}

/* SQLite undoes a change that was cut short, but only for a connection that can write. */
static bool undo_unfinished_change(const char *path, GError **error)
{
    g_autofree char *journal = g_strconcat(path, "-journal", NULL);
    return !g_file_test(journal, G_FILE_TEST_EXISTS) || mp_capture_change(path, change_nothing, NULL, error);
}

static void prepare(struct mp_symbolizing *work, const char *path, GError **error)
{
    struct mp_capture *capture = mp_capture_open(path, error);
    struct mp_symbol_search search = {typed.debug_dirs ? (const char *const *)typed.debug_dirs
                                                       : MP_COLUMNS(NULL),
                                      {.libc_lines = typed.libc_lines, .debuginfod = typed.debuginfod}};
    if (capture && mp_capture_is_running(capture))
        mp_fail(error, "%s is still being recorded", path);
    else if (capture &&
             !mp_symbolize_prepare(work, mp_capture_db(capture), mp_capture_events(capture), &search, error))
        g_prefix_error(error, "cannot name %s: ", path);
    mp_capture_close(capture);
}

static bool commit(sqlite3 *db, void *work, GError **error)
{
    /* Little is left to do, and stopping now would leave the capture in need of repair. */
    signal(SIGINT, SIG_IGN);
    signal(SIGHUP, SIG_IGN);
    return mp_symbolize_commit(work, db, error);
}

static void print_modules(const struct mp_invocation *call, const GPtrArray *modules)
{
    struct mp_rows *rows = mp_rows_begin(
        stdout, call->format,
        MP_COLUMNS("module", "address_count", "improved_count", "named_count", "line_count", "build_id"));
    for (guint i = 0; i < modules->len; i++) {
        const struct mp_module_outcome *module = modules->pdata[i];
        mp_rows_text(rows, module->file.name);
        mp_rows_integer(rows, module->address_count);
        mp_rows_integer(rows, module->improved_count);
        mp_rows_integer(rows, module->named_count);
        mp_rows_integer(rows, module->line_count);
        mp_rows_text(rows, module->file.build_id);
    }
    mp_rows_end(rows);
}

/* Two runs at once would each write back the other's modules as they were. Nothing else locks this byte. */
static int await_other_runs(const char *path)
{
    int fd = g_file_test(path, G_FILE_TEST_IS_REGULAR) ? open(path, O_RDWR | O_CLOEXEC) : -1;
    if (fd >= 0)
        fcntl(fd, F_OFD_SETLKW, &(struct flock){.l_type = F_WRLCK, .l_start = 1, .l_len = 1});
    return fd;
}

static enum mp_status run_symbolize(const struct mp_invocation *call, GError **error)
{
    const char *path = call->operands[0];
    struct mp_symbolizing work = {0};
    int turn_fd = await_other_runs(path);
    if (check_sources(error) && undo_unfinished_change(path, error))
        prepare(&work, path, error);
    if (work.modules && !*error && (!work.has_improved || mp_capture_change(path, commit, &work, error))) {
        print_modules(call, work.modules);
        if (!work.has_improved)
            mp_notice("no file with one of these build ids has more names, so %s is unchanged", path);
        else if (!work.is_replayed)
            mp_notice("--keep or --max-size has dropped events, so peaks that the new names change are now "
                      "unknown");
        if (work.has_improved && !work.has_callers)
            mp_notice("it was recorded with --no-callers, so a site is shorter or split where wrappers that "
                      "had no name used up its frames");
    }
    mp_symbolize_clear(&work);
    if (turn_fd >= 0)
        close(turn_fd);
    return MP_STATUS_OK;
}

const struct mp_command mp_command_symbolize = {
    .name = "symbolize",
    .operands = "FILE",
    .summary = "Name a capture of a stripped program, on a machine that has its symbols",
    .description =
        "Files are matched by build id. The capture is changed in place: its sites, pools and peaks "
        "become those of a recording made with the symbols.",
    .example = "memprof symbolize app.db --debug-dir build/",
    .options = options,
    .traits = MP_TAKES_FORMAT,
    .min_operands = 1,
    .max_operands = 1,
    .run = run_symbolize,
};
