#include "core/store/writer.h"

#include <errno.h>
#include <sys/file.h>
#include <unistd.h>

#include "core/store/built_in.h"
#include "core/store/change_buffer.h"
#include "core/store/chunk_writer.h"
#include "core/store/claim.h"
#include "core/store/durations.h"
#include "core/store/expand.h"
#include "core/store/record_queue.h"
#include "core/store/size_cap.h"

enum {
    EXPANDED_ROWS = 200000,
    QUICKLY_EXPANDED_ROWS = 2000,
    LEAST_EXPANDED_ROW_BYTES = 32,
    LOCK_WAIT_MS = 30000,
    READER_WAIT_AT_FINISH_MS = 50, /* the program's exit waits for this */
    READER_WAIT_AT_CLOSE_MS = 10000,
};

struct mp_writer {
    char *path;
    int lock_fd;
    struct mp_statements statements;
    GHashTable *sql_by_type;
    struct mp_chunk_writer *chunks;
    struct mp_durations *durations;
    struct mp_size_cap *cap; /* NULL without --max-size */
    struct mp_change_buffer *changes;
    bool blocked_by_reader;
};

static void make_room(void *data, uint64_t size_bytes)
{
    struct mp_writer *writer = data;
    if (writer->cap)
        mp_size_cap_make_room(writer->cap, size_bytes);
}

/* Sets errno on failure. */
static bool write_empty_capture(int fd)
{
    for (size_t done = 0; done < mp_empty_db_bytes;) {
        ssize_t count = write(fd, mp_empty_db + done, mp_empty_db_bytes - done);
        if (count < 0 && errno != EINTR)
            return false;
        done += MAX(count, 0);
    }
    return true;
}

static void open_database(struct mp_writer *writer)
{
    int write_error = write_empty_capture(writer->lock_fd) ? 0 : errno;
    sqlite3 *db = NULL;
    int status = sqlite3_open_v2(writer->path, &db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL);
    mp_statements_init(&writer->statements, db);
    if (write_error)
        mp_statements_fail(&writer->statements, SQLITE_IOERR, g_strerror(write_error));
    if (status != SQLITE_OK)
        mp_statements_fail(&writer->statements, status, sqlite3_errstr(status));
    else
        sqlite3_busy_timeout(db, LOCK_WAIT_MS);
    mp_statements_script(
        &writer->statements,
        "PRAGMA synchronous = OFF; PRAGMA secure_delete = OFF; PRAGMA journal_size_limit = 16777216;"
        "PRAGMA wal_autocheckpoint = 128;"
        "UPDATE capture_info SET updated_unix = strftime('%s', 'now')");
}

struct mp_writer *mp_writer_create(const char *path, uint64_t max_bytes, GError **error)
{
    int lock_fd = mp_claim_path(path, error);
    if (lock_fd < 0)
        return NULL;

    struct mp_writer *writer = g_new0(struct mp_writer, 1);
    /* SQLite gives some relative names, such as :memory:, a meaning of their own. */
    writer->path = g_path_is_absolute(path) ? g_strdup(path) : g_strconcat("./", path, NULL);
    writer->lock_fd = lock_fd;
    writer->sql_by_type = g_hash_table_new(NULL, NULL);
    open_database(writer);

    writer->chunks = mp_chunk_writer_new(&writer->statements, make_room, writer);
    writer->durations = mp_durations_new(&writer->statements);
    writer->cap = max_bytes ? mp_size_cap_new(&writer->statements, max_bytes) : NULL;
    writer->changes = mp_change_buffer_new(writer->chunks);

    g_autofree char *failure = mp_writer_failure(writer);
    if (!failure)
        return writer;
    g_set_error_literal(error, MP_STORE_ERROR, writer->statements.error->code, failure);
    mp_remove_logs(path);
    unlink(path);
    mp_writer_close(writer);
    return NULL;
}

char *mp_writer_failure(const struct mp_writer *writer)
{
    const GError *error = writer->statements.error;
    if (!error)
        return NULL;
    const char *reason = error->code == SQLITE_FULL ? "the disk is full" : error->message;
    return g_strdup_printf("cannot write %s: %s", writer->path, reason);
}

static bool in_transaction(const struct mp_writer *writer)
{
    return !sqlite3_get_autocommit(writer->statements.db);
}

static bool begin(struct mp_writer *writer)
{
    if (!in_transaction(writer))
        mp_statements_run_sql(&writer->statements, "BEGIN IMMEDIATE");
    return !writer->statements.error;
}

void mp_writer_rows(struct mp_writer *writer, const GByteArray *records)
{
    if (!begin(writer))
        return;
    make_room(writer, 0);
    mp_record_queue_run(records, &writer->statements, writer->sql_by_type);
}

void mp_writer_allocations(struct mp_writer *writer, const struct mp_allocation_batch *batch)
{
    if (batch->count == 0 || !begin(writer))
        return;
    mp_write_allocations(writer->chunks, batch, NULL);
}

void mp_writer_changes(struct mp_writer *writer, const struct mp_event_batch *batch,
                       struct mp_allocation_batch *unwritten)
{
    if (batch->changes.count > 0 && begin(writer))
        mp_change_buffer_add(writer->changes, batch, unwritten);
}

void mp_writer_zones(struct mp_writer *writer, const struct mp_zone_batch *batch)
{
    if (batch->count == 0 || !begin(writer))
        return;
    mp_write_zones(writer->chunks, batch);
    mp_durations_add(writer->durations, batch);
}

void mp_writer_commit(struct mp_writer *writer)
{
    if (writer->statements.error || !in_transaction(writer))
        return;
    mp_change_buffer_flush(writer->changes);
    mp_durations_flush(writer->durations);
    mp_statements_run_sql(&writer->statements, "COMMIT");
    if (writer->cap && !writer->statements.error)
        sqlite3_wal_checkpoint_v2(writer->statements.db, NULL, SQLITE_CHECKPOINT_PASSIVE, NULL, NULL);
}

static void roll_back(struct mp_writer *writer)
{
    if (in_transaction(writer))
        sqlite3_exec(writer->statements.db, "ROLLBACK", NULL, NULL, NULL);
}

/* Leaves WAL mode, which any other open connection prevents. */
static void become_single_file(struct mp_writer *writer, int wait_ms)
{
    sqlite3 *db = writer->statements.db;
    int64_t deadline_us = g_get_monotonic_time() + wait_ms * G_TIME_SPAN_MILLISECOND;
    sqlite3_busy_timeout(db, 0);
    for (;;) {
        /* If the path now names another capture, the log that SQLite would delete is that one's. */
        int moved = 0;
        sqlite3_file_control(db, "main", SQLITE_FCNTL_HAS_MOVED, &moved);
        writer->blocked_by_reader =
            !moved && sqlite3_exec(db, "PRAGMA journal_mode = DELETE", NULL, NULL, NULL) == SQLITE_BUSY;
        if (!writer->blocked_by_reader)
            break;
        sqlite3_wal_checkpoint_v2(db, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL);
        if (g_get_monotonic_time() >= deadline_us)
            break;
        g_usleep(CLAMP(wait_ms / 20, 1, 20) * G_TIME_SPAN_MILLISECOND);
    }
    sqlite3_busy_timeout(db, LOCK_WAIT_MS);
}

/* The capture is whole without it, so if there is no room it is left out. */
static void expand_if_small(struct mp_writer *writer)
{
    int64_t rows;
    if (!mp_expand_count(writer->statements.db, &rows, NULL) || rows > EXPANDED_ROWS)
        return;
    if (writer->cap && !mp_size_cap_forbid_growth(writer->cap, rows * LEAST_EXPANDED_ROW_BYTES))
        return;
    /* Outside WAL mode it is several times as fast, but readers can find the file locked. */
    if (rows > QUICKLY_EXPANDED_ROWS)
        become_single_file(writer, READER_WAIT_AT_FINISH_MS);
    mp_expand(writer->statements.db, NULL);
}

void mp_writer_finish(struct mp_writer *writer, bool complete)
{
    mp_writer_commit(writer);
    roll_back(writer);
    if (!writer->statements.error)
        expand_if_small(writer);
    if (complete)
        mp_statements_run_sql(&writer->statements, "UPDATE capture_info SET state = 'complete'");
    if (!complete || writer->statements.error)
        sqlite3_exec(writer->statements.db, "UPDATE capture_info SET state = 'interrupted'", NULL, NULL,
                     NULL);
    become_single_file(writer, READER_WAIT_AT_FINISH_MS);
    flock(writer->lock_fd, LOCK_UN);
}

void mp_writer_close(struct mp_writer *writer)
{
    if (writer->blocked_by_reader)
        become_single_file(writer, READER_WAIT_AT_CLOSE_MS);
    g_free(writer->changes);
    g_hash_table_unref(writer->sql_by_type);
    g_clear_pointer(&writer->cap, mp_size_cap_free);
    mp_durations_free(writer->durations);
    mp_chunk_writer_free(writer->chunks);
    mp_statements_clear(&writer->statements);
    sqlite3_close(writer->statements.db);
    close(writer->lock_fd); /* last, since closing any descriptor of the file drops SQLite's locks */
    g_free(writer->path);
    g_free(writer);
}
