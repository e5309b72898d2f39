#include <sys/stat.h>

#include "core/store/claim.h"
#include "core/store/expand.h"
#include "query/analysis/capture_facts.h"
#include "query/cli/command.h"
#include "query/export/output.h"

/* One step is one read transaction, so the copy is of one commit. */
static void copy_pages(sqlite3 *from, const struct mp_output *output, GError **error)
{
    sqlite3 *to = NULL;
    g_autofree char *path = g_canonicalize_filename(output->draft_path, NULL);
    int status = sqlite3_open_v2(path, &to, SQLITE_OPEN_READWRITE, NULL);
    if (status == SQLITE_OK)
        status = sqlite3_exec(to, "PRAGMA journal_mode = OFF", NULL, NULL, NULL);
    sqlite3_backup *backup = status == SQLITE_OK ? sqlite3_backup_init(to, "main", from, "main") : NULL;
    status = backup ? sqlite3_backup_step(backup, -1) : sqlite3_errcode(to);
    sqlite3_backup_finish(backup);
    sqlite3_close(to);
    if (status != SQLITE_DONE)
        mp_fail(error, "cannot write %s: %s", output->path,
                status == SQLITE_FULL ? "the disk is full" : sqlite3_errstr(status));
}

/* As the collector would have, but its processes stay as they were: running, and known by their snapshots. */
static bool finish_copy(sqlite3 *db, void *was_running, GError **error)
{
    if (!*(bool *)was_running)
        return true;
    mp_sql_execute(
        db, error,
        "UPDATE capture_info SET state = iif(lost_events, 'interrupted', 'complete'), session = NULL");
    struct mp_expansion counts;
    if (*error || !mp_expand_count(db, &counts, error))
        return false;
    return counts.events > MP_EXPANDED_ROWS ||
           mp_expand(db, counts.events + counts.edges <= MP_EXPANDED_ROWS, error);
}

static bool open_output(struct mp_output *output, const char *path, GError **error)
{
    struct stat old;
    if (g_str_equal(path, "-"))
        return mp_fail(error, "a capture cannot be written to standard output: name a file");
    if (stat(path, &old) == 0 && (old.st_size > 0 || !S_ISREG(old.st_mode)))
        return mp_fail(error, "%s exists, and is left as it is", path);
    if (!mp_output_open(output, path, error))
        return false;
    if (output->draft_path && fchmod(fileno(output->stream), S_IRUSR | S_IWUSR) == 0)
        return true;
    mp_fail(error, "cannot make %s a private file", path);
    mp_output_close(output, error);
    return false;
}

static enum mp_status run_save(const struct mp_invocation *call, GError **error)
{
    struct mp_capture *capture = mp_capture_open(call->operands[0], error);
    struct mp_output output = {0};
    if (!capture || !open_output(&output, call->operands[1], error)) {
        mp_capture_close(capture);
        return MP_STATUS_ERROR;
    }
    struct mp_capture_facts facts = mp_capture_facts_read(mp_capture_db(capture), error);
    bool was_running = facts.state == MP_CAPTURE_RUNNING;
    if (!*error)
        copy_pages(mp_capture_db(capture), &output, error);
    mp_capture_close(capture);
    if (!*error)
        mp_capture_change(output.draft_path, finish_copy, &was_running, error);
    mp_remove_logs(output.draft_path);
    /* SQLite would apply the log of an earlier file of that name. */
    if (!*error)
        mp_remove_logs(output.path);
    mp_output_close(&output, error);
    if (!*error)
        mp_say(MP_STYLE_PLAIN, "%s holds %s of recording", call->operands[1],
               mp_duration(facts.duration_ns).text);
    return MP_STATUS_OK;
}

const struct mp_command mp_command_save = {
    .name = "save",
    .operands = "FILE OUT",
    .summary = "Make a whole, finished copy of a running capture",
    .description = "The recording goes on. Take a snapshot first, and the copy also tells what is lost.",
    .example = "memprof snapshot server.db && memprof save server.db incident.db",
    .min_operands = 2,
    .max_operands = 2,
    .run = run_save,
};
