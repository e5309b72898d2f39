#include "query/tables/capture.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/store/statements.h"
#include "query/tables/accounts.h"
#include "query/tables/capture_file.h"
#include "query/tables/event_tables.h"
#include "query/tables/guard.h"
#include "wire/session.h"

enum {
    BUSY_WAIT_MS = 10000,
    TRANSITION_WAIT_MS = 5000, /* for a collector that is making or finishing its capture */
    UNREACHABLE_WAIT_MS = 100, /* it may be about to listen, or to let go of the capture */
    POLL_US = 5000,
};

struct mp_capture {
    char *path;
    struct mp_capture_file *file;
    sqlite3 *db;
    struct mp_events *events;
    struct mp_accounts *accounts; /* NULL until asked for */
    unsigned accounts_version;
    struct mp_guard guard;
    struct mp_session *session;
    bool running, is_collector_stopped;
};

static bool fail(const char *path, int status, const char *message, GError **error)
{
    bool damaged = status == SQLITE_CORRUPT || status == SQLITE_NOTADB || status == SQLITE_ERROR;
    static const char said_already[] = "the capture is damaged: ";
    if (g_str_has_prefix(message, said_already))
        message += strlen(said_already);
    g_autofree char *journal = g_strconcat(path, "-journal", NULL);
    if (status == SQLITE_READONLY && g_file_test(journal, G_FILE_TEST_EXISTS))
        message = "`memprof expand` or `memprof symbolize` was cut short; run it again";
    g_set_error(error, MP_STORE_ERROR, status, damaged ? "%s is damaged: %s" : "cannot use %s: %s", path,
                message);
    return false;
}

static bool fail_as_sqlite_did(const char *path, sqlite3 *db, GError **error)
{
    return fail(path, sqlite3_errcode(db), sqlite3_errmsg(db), error);
}

/* Opens it with the options of a SQLite URI. Close *db even after a failure. */
static bool open_database(const char *path, const char *options, sqlite3 **db, GError **error)
{
    g_autofree char *escaped = g_uri_escape_string(path, NULL, false);
    g_autofree char *uri =
        g_strconcat(g_path_is_absolute(path) ? "file:" : "file:./", escaped, "?", options, NULL);
    if (sqlite3_open_v2(uri, db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX, NULL) !=
        SQLITE_OK)
        return fail_as_sqlite_did(path, *db, error);
    sqlite3_busy_timeout(*db, BUSY_WAIT_MS);
    mp_guard_against_file(*db);
    return true;
}

/* NULL until the collector has written it, and once it begins to finish. */
static char *read_session_name(const char *path)
{
    char *name = NULL;
    sqlite3 *db = NULL;
    sqlite3_stmt *query = NULL;
    struct mp_guard guard = {.deadline_us = g_get_monotonic_time() + BUSY_WAIT_MS * G_TIME_SPAN_MILLISECOND};
    if (open_database(path, "mode=ro", &db, NULL)) {
        mp_guard_against_statements(db, &guard);
        sqlite3_prepare_v2(db, "SELECT session FROM capture_info WHERE session NOT NULL", -1, &query, NULL);
    }
    if (query && sqlite3_step(query) == SQLITE_ROW)
        name = g_strdup((const char *)sqlite3_column_text(query, 0));
    sqlite3_finalize(query);
    sqlite3_close(db);
    return name;
}

/* Has the collector commit. Returns 0, or for how long it is worth trying again. */
static int64_t synchronize(struct mp_capture *capture)
{
    g_autofree char *name =
        mp_capture_file_header(capture->file).uses_wal ? read_session_name(capture->path) : NULL;
    struct stat status;
    if (!name || stat(capture->path, &status) != 0)
        return TRANSITION_WAIT_MS;
    capture->session = mp_session_join(name, status.st_uid);
    if (!capture->session && errno == ECONNREFUSED)
        return UNREACHABLE_WAIT_MS;
    if (capture->session && mp_session_sync(capture->session))
        return 0;
    capture->is_collector_stopped = !capture->session || !mp_session_failure(capture->session);
    g_clear_pointer(&capture->session, mp_session_leave);
    return capture->is_collector_stopped ? 0 : TRANSITION_WAIT_MS;
}

/* Holds no connection meanwhile, since one would keep a finishing capture from becoming a single file. */
static void catch_up(struct mp_capture *capture)
{
    int64_t start_us = g_get_monotonic_time();
    while (mp_capture_file_is_recording(capture->file)) {
        int64_t limit_ms = synchronize(capture);
        if (!limit_ms || !mp_capture_file_is_ours(capture->file) ||
            g_get_monotonic_time() - start_us > limit_ms * G_TIME_SPAN_MILLISECOND)
            break;
        g_usleep(POLL_US);
    }
    capture->running = mp_capture_file_is_recording(capture->file);
}

/* SQLite would make or change files beside a capture left in WAL mode, and fail in a read-only folder. */
static bool open_for_reading(struct mp_capture *capture, GError **error)
{
    if (capture->running || !mp_capture_file_header(capture->file).uses_wal)
        return open_database(capture->path, "mode=ro", &capture->db, error);
    if (!mp_capture_file_has_log(capture->path))
        return open_database(capture->path, "mode=ro&immutable=1", &capture->db, error);

    /* Without locks and in exclusive mode, it keeps the log's index in memory. */
    if (!open_database(capture->path, "mode=ro&vfs=unix-none", &capture->db, error))
        return false;
    sqlite3_db_config(capture->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    return sqlite3_exec(capture->db, "PRAGMA locking_mode = EXCLUSIVE", NULL, NULL, NULL) == SQLITE_OK ||
           fail_as_sqlite_did(capture->path, capture->db, error);
}

/* The SELECT behind `capture`: that of the temporary view which format 2 has, or else one from the file's. */
static char *capture_select(struct mp_statements *statements)
{
    sqlite3_stmt *view = mp_statements_bind(
        statements, "SELECT substr(sql, instr(sql, 'SELECT')) FROM temp.sqlite_schema WHERE name = 'capture'",
        NULL, 0);
    char *sql = g_strdup(mp_statements_step(statements, view) ? (const char *)sqlite3_column_text(view, 0)
                                                              : "SELECT * FROM main.capture");
    sqlite3_reset(view);
    return sql;
}

/* The file's own view takes a long silence for the collector's death, but a client's lock causes one too. */
static void show_state(struct mp_statements *statements, const char *state)
{
    g_autofree char *select = capture_select(statements);
    sqlite3_stmt *view = mp_statements_bind(statements, "SELECT * FROM capture", NULL, 0);
    if (!view)
        return;
    sqlite3_str *sql = sqlite3_str_new(statements->db);
    sqlite3_str_appendf(
        sql, "DROP VIEW IF EXISTS temp.capture; CREATE TEMP VIEW capture AS SELECT %Q AS state", state);
    for (int i = 1; i < sqlite3_column_count(view); i++)
        sqlite3_str_appendf(sql, ", \"%w\"", sqlite3_column_name(view, i));
    sqlite3_str_appendf(sql, " FROM (%s)", select);
    char *text = sqlite3_str_finish(sql);
    mp_statements_script(statements, text);
    sqlite3_free(text);
}

static void check_info(struct mp_statements *statements)
{
    if (mp_statements_run_sql(statements, "SELECT count(*) FROM capture_info") != 1)
        mp_statements_fail(statements, SQLITE_CORRUPT, "capture_info does not have one row");
}

static bool read_state(struct mp_capture *capture, GError **error)
{
    struct mp_statements statements;
    mp_statements_init(&statements, capture->db);
    mp_capture_limit_time(capture, BUSY_WAIT_MS);
    check_info(&statements);
    if (mp_statements_run_sql(&statements, "SELECT state = 'running' FROM capture_info") &&
        (!capture->running || mp_statements_run_sql(&statements, "SELECT state <> 'running' FROM capture")))
        show_state(&statements, capture->running ? "running" : "interrupted");
    mp_capture_limit_time(capture, 0);
    g_autoptr(GError) cause = NULL;
    return mp_statements_end(&statements, &cause) || fail(capture->path, cause->code, cause->message, error);
}

static bool open_capture(struct mp_capture *capture, GError **error)
{
    capture->file = mp_capture_file_acquire(capture->path, error);
    if (!capture->file)
        return false;
    catch_up(capture);
    if (!mp_capture_file_check(capture->file, capture->path, error) || !open_for_reading(capture, error))
        return false;
    mp_guard_against_statements(capture->db, &capture->guard);
    capture->events = mp_events_new(capture->db);
    g_autoptr(GError) cause = NULL;
    if (!mp_event_tables_register(capture->db, capture->events, NULL, &cause))
        return fail(capture->path, cause->code, cause->message, error);
    return read_state(capture, error);
}

struct mp_capture *mp_capture_open(const char *path, GError **error)
{
    struct mp_capture *capture = g_new0(struct mp_capture, 1);
    capture->path = g_strdup(path);
    if (!open_capture(capture, error))
        g_clear_pointer(&capture, mp_capture_close);
    return capture;
}

void mp_capture_close(struct mp_capture *capture)
{
    if (!capture)
        return;
    g_clear_pointer(&capture->accounts, mp_accounts_free);
    g_clear_pointer(&capture->events, mp_events_free);
    sqlite3_close(capture->db);
    g_clear_pointer(&capture->session, mp_session_leave);
    g_clear_pointer(&capture->file, mp_capture_file_release);
    g_free(capture->path);
    g_free(capture);
}

const char *mp_capture_path(const struct mp_capture *capture)
{
    return capture->path;
}

sqlite3 *mp_capture_db(const struct mp_capture *capture)
{
    return capture->db;
}

struct mp_events *mp_capture_events(const struct mp_capture *capture)
{
    return capture->events;
}

struct mp_accounts *mp_capture_accounts(struct mp_capture *capture)
{
    unsigned version = mp_events_version(capture->events);
    if (capture->accounts_version != version)
        g_clear_pointer(&capture->accounts, mp_accounts_free);
    capture->accounts_version = version;
    if (!capture->accounts)
        capture->accounts = mp_accounts_new(capture->db);
    return capture->accounts;
}

bool mp_capture_is_running(const struct mp_capture *capture)
{
    return capture->running;
}

struct mp_session *mp_capture_session(struct mp_capture *capture, GError **error)
{
    if (capture->running && capture->session)
        return capture->session;
    const char *cause =
        capture->is_collector_stopped
            ? "is being recorded, but its collector is stopped"
            : "is being recorded in a container, or on a machine, that cannot be reached from here";
    g_set_error(
        error, G_FILE_ERROR, G_FILE_ERROR_FAILED, "%s %s", capture->path,
        capture->running
            ? cause
            : "is not being recorded: the program is no longer running, or the recording was stopped");
    return NULL;
}

struct mp_session *mp_capture_take_session(struct mp_capture *capture, GError **error)
{
    return mp_capture_session(capture, error) ? g_steal_pointer(&capture->session) : NULL;
}

void mp_capture_limit_time(struct mp_capture *capture, int64_t limit_ms)
{
    capture->guard.deadline_us = limit_ms ? g_get_monotonic_time() + limit_ms * G_TIME_SPAN_MILLISECOND : 0;
    capture->guard.cancelled = false;
}

void mp_capture_cancel(struct mp_capture *capture)
{
    capture->guard.cancelled = true;
}

char *mp_capture_take_notice(struct mp_capture *capture)
{
    uint64_t before_ns;
    if (!mp_events_take_dropped(capture->events, &before_ns))
        before_ns = 0;
    if (capture->guard.read_capped_table) {
        struct mp_statements statements;
        mp_statements_init(&statements, capture->db);
        before_ns = mp_statements_run_sql(&statements, "SELECT dropped_before_ns FROM capture_info");
        mp_statements_clear(&statements);
        capture->guard.read_capped_table = false;
    }
    return before_ns ? mp_dropped_notice(before_ns) : NULL;
}

static bool check_writable(const char *path, GError **error)
{
    g_autofree char *folder = g_path_get_dirname(path);
    return (access(path, W_OK) == 0 && access(folder, W_OK) == 0) ||
           fail(path, SQLITE_PERM, "it or its folder is read-only", error);
}

static bool edit_database(const char *path, sqlite3 *db, mp_capture_edit *edit, void *data, GError **error)
{
    /* An interrupted capture becomes a single file, unless someone has it open. */
    sqlite3_exec(db, "PRAGMA journal_mode = DELETE", NULL, NULL, NULL);
    struct mp_statements statements;
    mp_statements_init(&statements, db);
    check_info(&statements);
    mp_statements_script(&statements,
                         "UPDATE capture_info SET state = 'interrupted' WHERE state = 'running'");
    g_autoptr(GError) cause = NULL;
    if (mp_statements_end(&statements, &cause) && edit(db, data, &cause))
        return true;
    return fail(path, cause->domain == MP_STORE_ERROR ? cause->code : SQLITE_ABORT, cause->message, error);
}

/* A change can outlast SQLite's wait. This locks a byte that SQLite does not, until the result is closed. */
static int await_turn(const char *path)
{
    int fd = open(path, O_RDWR | O_CLOEXEC);
    fcntl(fd, F_OFD_SETLKW, &(struct flock){.l_type = F_WRLCK, .l_len = 1});
    return fd;
}

bool mp_capture_change(const char *path, mp_capture_edit *edit, void *data, GError **error)
{
    struct mp_capture capture = {.path = (char *)path, .file = mp_capture_file_acquire(path, error)};
    if (!capture.file)
        return false;
    catch_up(&capture);
    g_clear_pointer(&capture.session, mp_session_leave);

    bool changed = false;
    int turn_fd = capture.running ? -1 : await_turn(path);
    if (capture.running) {
        fail(path, SQLITE_BUSY, "it is still being recorded", error);
    } else if (mp_capture_file_check(capture.file, path, error) && check_writable(path, error) &&
               open_database(path, "mode=rw", &capture.db, error)) {
        changed = edit_database(path, capture.db, edit, data, error);
    }
    sqlite3_close(capture.db);
    if (turn_fd >= 0)
        close(turn_fd);
    mp_capture_file_release(capture.file);
    return changed;
}
